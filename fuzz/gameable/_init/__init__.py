"""Start a project: its configuration, and starter specs for someone with no checks."""
