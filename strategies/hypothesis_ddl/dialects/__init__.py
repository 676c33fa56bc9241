"""One package for each SQL dialect, with everything that only it has."""
