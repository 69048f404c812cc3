"""Scoring for recipes with word filters, or that weigh a document as a whole.

The default recipe never imports this package.
"""
