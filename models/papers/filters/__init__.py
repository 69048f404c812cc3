"""Tokenizers and word filters, which rewrite a text before the kernel reads it.

The default recipe never imports this package.
"""
