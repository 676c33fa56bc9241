"""A folder for PYTHONPATH, whose one module makes a Python program write down its SQLite statements."""
