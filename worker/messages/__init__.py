"""What comes in and what goes out, as docs/messages.md describes it."""
