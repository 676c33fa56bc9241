"""A harness that shows code to give the same answer every time."""
