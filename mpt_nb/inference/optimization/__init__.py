"""Maximum likelihood: EM, BFGS, multistart search and profile likelihood."""
