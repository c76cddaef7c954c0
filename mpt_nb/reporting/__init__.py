"""Reports, scripts and exports of results."""
