"""What the pipeline did to a set of comments, and how good that was."""
