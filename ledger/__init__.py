"""Typed append-only records, and queries over them. No policy lives here."""

from inforsi.ledger.errors import LedgerError
from inforsi.ledger.history import History
from inforsi.ledger.store import Ledger, LedgerWriter

__all__ = ["History", "Ledger", "LedgerError", "LedgerWriter"]
