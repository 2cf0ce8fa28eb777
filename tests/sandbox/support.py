import time

import psutil

from inforsi.pipeline.sandbox import load_default_settings, open_sandbox
from inforsi.pipeline.sandbox.local import LocalSandbox
from inforsi.tasks import Task

SLEEP_CODE = "import time; time.sleep(600)"


def create_sandbox(kind):
    if kind == "unconfined":
        return LocalSandbox(confined=False)
    settings = load_default_settings(kind)
    return open_sandbox(settings, {"image": settings.base_image}, trusted=False)


def wait_until(condition):
    while not (result := condition()):
        time.sleep(0.01)
    return result


def find_processes(marker):
    """Return the processes that have `marker` as an argument."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if marker in (process.info["cmdline"] or ())
    ]


def create_task(directory, files):
    """Return a task with only the files that an environment is built from."""
    for name, text in {"requirements.txt": "", **files}.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text.encode())
    return Task(directory, config=None)
