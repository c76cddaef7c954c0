"""Saved runs, checkpoints and result files."""
