"""The gate: curated mutations, each with the verdict that its suite expects."""
