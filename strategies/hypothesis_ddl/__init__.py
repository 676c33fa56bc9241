"""A Hypothesis extension: DDL to a schema model, to faults, to SQL."""
