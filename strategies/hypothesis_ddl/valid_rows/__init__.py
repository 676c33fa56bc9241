"""Rows that a table accepts: what each column may hold, and what its CHECKs demand of them together."""
