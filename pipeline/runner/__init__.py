"""Layer 8: construct the backends, run steps as doit targets, and recover after a crash."""
