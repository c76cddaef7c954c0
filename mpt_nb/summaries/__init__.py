"""Text summaries of results."""
