"""`flagline compare`: from its options to a plan, and from results to tables and a report."""
