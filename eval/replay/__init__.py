"""Replay of a recorded study's model replies through the unmodified pipeline."""
