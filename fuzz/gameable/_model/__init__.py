"""The frozen values that pass between layers. Nothing here reads a file or a database."""
