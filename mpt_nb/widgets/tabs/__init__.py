"""The explorer's result tabs."""
