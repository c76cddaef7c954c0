"""JAX compilation and its disk cache."""
