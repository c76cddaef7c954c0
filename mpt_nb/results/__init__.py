"""The records of a run, and the result tables that are derived from them."""
