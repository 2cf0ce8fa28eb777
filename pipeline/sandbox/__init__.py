"""Run jobs under resource limits, in a Docker container or a local process.

To add a sandbox, implement `contract.Sandbox` in a new module of this package and construct it in
`factory.py`. Subclass `supervised.SupervisedSandbox` to reuse the supervisor, which enforces the
limits. Its name goes in `SandboxSettings.kind` and its defaults in `conf/sandbox/<kind>.yaml`. Add
it to `tests/sandbox/conftest.py` to run the contract tests on it.
"""

from inforsi.pipeline.sandbox.contract import (
    Exit,
    Job,
    JobStartError,
    Sandbox,
    SandboxUnreachableError,
    Status,
)
from inforsi.pipeline.sandbox.cores import reserve_cores
from inforsi.pipeline.sandbox.factory import (
    describe_environment_drift,
    load_default_settings,
    open_sandbox,
    prepare_environment,
)

__all__ = [
    "Exit",
    "Job",
    "JobStartError",
    "Sandbox",
    "SandboxUnreachableError",
    "Status",
    "describe_environment_drift",
    "load_default_settings",
    "open_sandbox",
    "prepare_environment",
    "reserve_cores",
]
