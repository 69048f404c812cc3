"""The commands that work on files and on past traffic, and change nothing that is live."""
