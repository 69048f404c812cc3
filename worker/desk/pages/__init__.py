"""The desk's pages. Every link is relative, so a proxy may serve them under any path."""
