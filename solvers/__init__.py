"""Numerical methods, and each task's catalogue of them."""
