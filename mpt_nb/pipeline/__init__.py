"""The specification of an analysis, and the scheduling of its jobs."""
