"""Checks that use the product as a user does: audit, replay, kill trials, benchmarks."""
