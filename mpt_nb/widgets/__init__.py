"""The Jupyter widgets: the explorer, its steps and tabs, and the standalone views."""
