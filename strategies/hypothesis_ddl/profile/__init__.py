"""What the rows say about a schema: what each column is, and how the tables depend on each other."""
