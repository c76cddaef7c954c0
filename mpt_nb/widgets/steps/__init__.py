"""The input steps of the explorer (model, data and branches), and their panels."""
