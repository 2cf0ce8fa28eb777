import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).parents[2] / "shared"
BASE_IMAGE = "python:3.13-slim"

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


def is_command_successful(*argv):
    return bool(shutil.which(argv[0])) and not subprocess.run(argv, capture_output=True).returncode


REQUIREMENT_CHECKS = {
    "docker": lambda: (
        is_command_successful("docker", "image", "inspect", BASE_IMAGE)
        or is_command_successful("docker", "pull", BASE_IMAGE)
    ),
    "bubblewrap": lambda: is_command_successful(
        "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"
    ),
    "chromium": lambda: bool(shutil.which("chromium")),
    "shared": (SHARED / "seeds").is_dir,
}


@cache
def is_available(requirement):
    return REQUIREMENT_CHECKS[requirement]()


def pytest_runtest_setup(item):
    for requirement in REQUIREMENT_CHECKS:
        if item.get_closest_marker(requirement) and not is_available(requirement):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {requirement}")
