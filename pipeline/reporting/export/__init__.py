"""`inforsi export`: the best program as a standalone directory."""
