"""A range of the comments topic through the pipeline again, with no side effects."""
