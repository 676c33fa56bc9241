"""The user's files: read into the values of `_model`, checked, and edited in place."""
