"""Optimization and sampling on arrays, and the compilation that both use."""
