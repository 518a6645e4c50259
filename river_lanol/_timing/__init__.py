"""When labels come: the ledger of predictions, and the order of rows that nobody asked about."""
