"""Layer 2: programs as git trees, and changes as commits. It knows nothing of studies."""
