"""Models behind one interface, with the cache and the budget's ledger."""
