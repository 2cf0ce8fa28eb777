"""Derives the Thomson task's config from its `sizes` and `seconds` settings."""

from inforsi.tasks.bundled.thomson import driver
from inforsi.tasks.bundled.thomson.validate import read_records
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import TaskError

MAX_SECONDS = 3600
STARTUP_SECONDS = 30


def configure_task(config: TaskConfig) -> tuple[TaskConfig, dict[str, str]]:
    sizes, seconds, records = config.settings["sizes"], config.settings["seconds"], read_records()
    assert isinstance(sizes, list) and isinstance(seconds, int | float)
    valid_sizes = [n for n in sizes if type(n) is int and n in records]
    if not sizes or len(set(valid_sizes)) != len(sizes):
        raise TaskError(
            f"Thomson's sizes must be distinct values from {list(records)}, not {sizes}."
        )
    if not 0 < seconds <= MAX_SECONDS:
        raise TaskError(
            f"Thomson's seconds must be above 0 and at most {MAX_SECONDS}, not {seconds}."
        )
    call_limit = driver.get_call_timeout(seconds)
    # The run's time limit must not interrupt calls that stay within `call_limit`.
    run_limit = max(config.limits.seconds, len(sizes) * call_limit + STARTUP_SECONDS)
    limits = config.limits.model_copy(update={"seconds": run_limit})
    return config.model_copy(update={"limits": limits}), {
        "records": "\n".join(f"| {n} | {records[n]:.7f} |" for n in valid_sizes),
        "call_limit": f"{call_limit:g}",
        "run_limit": f"{run_limit:g}",
        "modules": ", ".join(f"`{name}`" for name in driver.MODULES),
        "banned_names": ", ".join(f"`{name}`" for name in driver.BANNED_NAMES),
    }
