"""The errors that do not indicate a bug in inforsi, and are shown without a traceback."""

from inforsi.ledger import LedgerError
from inforsi.pipeline.core.errors import Stopped
from inforsi.tasks import TaskError

USER_ERRORS = (Stopped, TaskError, LedgerError, OSError)
