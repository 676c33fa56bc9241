"""Cures: the rules that would catch a fault. Each is a candidate until a database has shown it sound."""
