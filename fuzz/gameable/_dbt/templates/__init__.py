"""A model's Jinja, rendered without dbt, to learn what its macros gave when they asked the database."""
