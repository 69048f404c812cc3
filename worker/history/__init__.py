"""What Flagline remembers of comments, authors and threads. Start reading at `ledger`."""
