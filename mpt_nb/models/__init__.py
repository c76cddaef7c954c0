"""Parsing, validation and representation of MPT models and their restrictions."""
