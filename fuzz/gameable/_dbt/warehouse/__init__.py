"""Models that have no rows to be tried on: those of a warehouse, which is never connected to, and empty ones."""
