"""The process that runs a user's Alembic environment. Its modules patch the interpreter: import them nowhere else."""
