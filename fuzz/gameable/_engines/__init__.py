"""Opens, copies and mutates databases. Only this layer knows an engine."""
