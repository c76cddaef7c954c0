"""Simulation of data from known parameter values."""
