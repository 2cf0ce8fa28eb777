"""Layer 1: ids, errors, settings types and formatting. No I/O."""
