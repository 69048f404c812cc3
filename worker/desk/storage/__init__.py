"""The desk's database, on SQLite or PostgreSQL."""
