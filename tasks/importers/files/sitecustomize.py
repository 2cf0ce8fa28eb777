"""Isolates the candidate in the Python subprocesses that an evaluator starts."""

import atexit
from importlib import import_module

apart = import_module("imported.apart")
apart.install_import_hook()
atexit.register(apart.stop_workers)
