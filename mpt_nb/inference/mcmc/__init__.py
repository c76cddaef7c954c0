"""Hamiltonian Monte Carlo, its adaptation and its convergence diagnostics."""
