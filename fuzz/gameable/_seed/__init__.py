"""Seed rows for the tables that have none: plausible, valid, and proven in a sandbox."""
