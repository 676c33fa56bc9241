"""Every rendering of a report. Each is drawn from the typed results alone, and prints nothing itself."""
