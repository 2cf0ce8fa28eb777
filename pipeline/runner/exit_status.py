"""Convert a command's exceptions to its exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.core.terminal_text import escape_control_characters

INTERRUPTED_STATUS = 130


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Exit with a message and no traceback on `USER_ERRORS`. Other exceptions propagate."""
    try:
        yield
    except (Interrupted, KeyboardInterrupt):
        sys.exit(INTERRUPTED_STATUS)
    except Exception as error:
        # Imported lazily, to keep it out of the startup time of a command that succeeds.
        from inforsi.pipeline.core.user_errors import USER_ERRORS

        if not isinstance(error, USER_ERRORS):
            raise
        sys.exit(f"Error: {escape_control_characters(str(error))}")
