"""The MPT likelihood on arrays, for NumPy and JAX."""
