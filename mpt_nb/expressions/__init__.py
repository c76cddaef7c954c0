"""Parsing and evaluation of the arithmetic and logical expressions in user input."""
