"""Hydra config groups and prompt templates. All default values are defined here."""
