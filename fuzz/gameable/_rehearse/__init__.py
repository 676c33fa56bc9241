"""Rehearsal: run a migration on a copy, say what it loses unasked, and find valid rows that break it."""

from gameable._rehearse.run import RehearsalOptions, rehearse

__all__ = ["RehearsalOptions", "rehearse"]
