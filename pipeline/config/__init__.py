"""Composition of a Config from command-line overrides and config files, through Hydra."""
