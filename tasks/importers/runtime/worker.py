"""The worker process, which imports the candidate and serves the evaluator's requests."""

import json
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from select import POLLHUP, poll
from threading import Thread
from time import sleep

from .apart import LOAD_REQUEST_ID  # noqa: TID251
from .channel import Channel, PeerDisconnectedError  # noqa: TID251
from .streams import connect_candidate_output  # noqa: TID251

GRACE_SECONDS = 1.0


def exit_on_disconnect(descriptor: int) -> None:
    """Exit when the evaluator does: on a timeout it kills its own process to stop the call."""
    poller = poll()
    poller.register(descriptor, POLLHUP)
    poller.poll()
    sleep(GRACE_SECONDS)
    import_module("harness").kill_descendants()
    os._exit(1)


def serve_evaluator(path: Path, descriptor: int) -> None:
    harness = import_module("harness")
    harness.seed_generators(os.environ["INFORSI_SEED"])
    Thread(target=exit_on_disconnect, args=[descriptor], daemon=True).start()
    channel = Channel(Connection(descriptor), restricted=False)
    with suppress(PeerDisconnectedError):
        channel.handle_request(
            LOAD_REQUEST_ID, lambda: (harness.load_module("candidate", path), [])
        )
        channel.wait_for_reply(None)
    harness.flush_files()
    metrics = getattr(sys.modules["candidate"], harness.FACTS["metricsVariable"] or "", None)
    if metrics is not None:
        harness.save(path.parent / harness.METRICS, json.dumps(harness.convert_metrics(metrics)))


def main(path: Path, descriptor: int) -> None:
    sys.path.insert(0, str(path.parent))
    harness = import_module("harness")
    connect_candidate_output()
    harness.become_subreaper()
    # A child process that kept the descriptor would hide this process's exit from the evaluator.
    os.set_inheritable(descriptor, False)
    try:
        serve_evaluator(path, descriptor)
    except BaseException:  # noqa: BLE001 - the exit below would discard it
        traceback.print_exc()
    finally:
        # An evaluator that reads this process's output waits for every holder of the pipe.
        harness.kill_descendants()
        harness.exit_process(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
