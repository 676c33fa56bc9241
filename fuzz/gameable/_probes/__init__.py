"""What a probe makes of a database's reply."""
