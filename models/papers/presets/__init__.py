"""The built-in recipes, and reading the files that users write: recipes and word lists."""
