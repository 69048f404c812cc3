"""Alembic runs this inside `Database`'s transaction, so a migration happens whole or not at all."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="desk_format",
    transactional_ddl=True,
)
context.run_migrations()
