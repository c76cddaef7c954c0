"""Widgets that are displayed in a notebook cell without the explorer."""
