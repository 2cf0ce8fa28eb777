"""Everything between a config and a finished study."""
