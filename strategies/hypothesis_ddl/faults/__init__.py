"""The ways in which a database breaks, and the SQL that breaks it so."""
