"""`python -m inforsi.eval.recovery.crash_injector KIND COUNT KEY=VALUE...`

Run a study, and send SIGKILL to this process once it has stored COUNT records of kind KIND.
Some of these states last only milliseconds, so an external kill would usually miss them.
"""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import inforsi


def main(kind: str, record_count: str, *overrides: str) -> None:
    match_counter = count(1)

    def kill_at_count(new_records: Sequence[inforsi.records.Record]) -> None:
        if any(
            record.kind == kind and next(match_counter) == int(record_count)
            for record in new_records
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def install_listener(study: Any) -> Iterator[None]:
        study.ledger.listeners.append(kill_at_count)
        yield

    config = inforsi.configure(*overrides)
    result = inforsi.run_study(Path(config.root, config.name), config, Event(), [install_listener])
    sys.exit(f"The study stored fewer than {record_count} {kind} records. {result.reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
