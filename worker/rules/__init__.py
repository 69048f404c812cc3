"""Scores and history to actions. Each rule is one file, and `policy.py` lists and combines them."""
