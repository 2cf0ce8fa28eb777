class LedgerError(Exception):
    """A ledger cannot be read or written. The message names the cause and the remedy."""
