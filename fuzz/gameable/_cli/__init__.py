"""The command line. Each command is a module with a click command named `command`."""
