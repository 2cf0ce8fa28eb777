"""Layer 3: projections of the ledger, such as the board, baselines, effects and the budget."""
