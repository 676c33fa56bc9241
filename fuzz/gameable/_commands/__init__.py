"""What each command does, from files to a report. The CLI, the pytest plugin and the Python API call these."""
