"""Seed rows for the tables that have none: plausible, valid, and proven in a sandbox.

- Parents come first, and one that has rows keeps them. Tables whose foreign keys form a cycle are filled in one step.
- Columns that allow NULL are filled too, except for ones such as `error` and `deleted_at`.
- If there are enough rows, every value of an enum or of a `CHECK (… IN (…))` is used. Only the newest are `pending`.
- A time is written in the format of the column's default, or else of its type. One that is part of a foreign key is a
  fixed date, because two statements do not share one `now`.
- Vectors have unit length and differ from row to row. A `bit` column beside a vector holds its quantised form.
- Tables that triggers fill are left to those triggers. A search or vector table that does not name its source is
  matched to one by its name. The tables of migration tools, such as `alembic_version`, are left out.
- On PostgreSQL, values keep to a domain's constraints and a partition's list. An array of text or numbers has one
  member, and other arrays and ranges are empty.
"""
