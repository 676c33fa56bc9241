"""The model of a schema, and changes to it."""
