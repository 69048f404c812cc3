"""Finding the threshold that meets a goal, and the TOML that puts it into production."""
