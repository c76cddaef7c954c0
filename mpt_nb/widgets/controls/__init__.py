"""Reusable controls, and helper functions for ipywidgets."""
