"""The records that are visible to each member, and their rendering as text."""
