"""Proves that a SQL health check goes red when its database breaks."""
