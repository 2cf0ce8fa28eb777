"""Read-only SQL over a snapshot of a study."""
