"""Start, wait for and remove a pickled job, in a process that kills itself partway.

It dies before its Nth step. A step is an audit event for opening or changing a file, starting a
process or sending a request.
"""

import os
import pickle
import signal
import sys
from itertools import count
from threading import Event

from tests.sandbox.support import create_sandbox

STEP_EVENTS = ("open", "os.", "fcntl.", "subprocess.", "http.client.send")


def run_lifecycle(kind, job, fatal_step):
    sandbox, steps = create_sandbox(kind), count()

    def count_step(event, _):
        if event.startswith(STEP_EVENTS) and event != "os.kill" and next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count_step)
    sandbox.start(job)
    os.write(1, b"started ")
    sandbox.wait(job, Event())
    os.write(1, b"waited ")
    sandbox.remove(job)
    os.write(1, f"removed {next(steps)}".encode())


if __name__ == "__main__":
    # Fork for each job, to avoid repeating the imports.
    create_sandbox(sys.argv[1])
    while sys.stdin.buffer.peek():
        job, fatal_step = pickle.load(sys.stdin.buffer)
        if not os.fork():
            run_lifecycle(sys.argv[1], job, fatal_step)
            os._exit(0)
        os.wait()
        os.write(1, b"\n")
