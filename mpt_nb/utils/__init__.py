"""General utilities that know nothing about models or data."""
