"""The task format: reading, validating and freezing a task directory."""
