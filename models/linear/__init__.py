"""The linear model: a weight table over the kernel's features."""
