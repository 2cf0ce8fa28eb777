"""Layer 5: the step order and the decision rules, as pure functions of the ledger's records."""
