"""Runs the imported evaluator. Its result becomes the run's artifact."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def produce(run: Any) -> object:
    library = Path("harness-import").resolve()
    sys.path.insert(0, str(library))
    # Evaluators start Python processes too, which find sitecustomize.py here.
    os.environ["PYTHONPATH"] = str(library)
    plan = json.loads((library / "plan.json").read_bytes())
    return import_module("imported.evaluation").run_evaluator(run, plan)
