"""Where databases are. Only this layer knows an engine."""
