"""Layer 4: run a code version in a sandbox, and score its answer."""
