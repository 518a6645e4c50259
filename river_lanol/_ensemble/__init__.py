"""What runs every learner: the driver, the ledger, quantiles, sizes and River's interfaces."""
