"""The directories of configs and prompts: the package's, and `conf/` in the working directory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from inforsi import conf
from inforsi.tasks import is_bundled

BUNDLED_CONF_DIRECTORY = Path(conf.__file__).parent
USER_CONF_DIRECTORY = Path("conf")
PROMPTS_DIRECTORY_NAME = "prompts"


def find_user_conf_directory() -> Path | None:
    """Return None if there is none, or in a checkout, where it is the bundled directory."""
    directory = USER_CONF_DIRECTORY
    if directory.is_dir() and not directory.samefile(BUNDLED_CONF_DIRECTORY):
        return directory
    return None


def differs_from_bundled(name: str | Path) -> bool:
    """Return whether both directories contain the file `name`, with different lines."""
    paths = (USER_CONF_DIRECTORY / name, BUNDLED_CONF_DIRECTORY / name)
    if not all(path.is_file() for path in paths):
        return False
    user_lines, bundled_lines = (path.read_bytes().splitlines() for path in paths)
    return user_lines != bundled_lines


def is_shadowed_directory(task: str) -> bool:
    """Return whether `task` names a bundled task, and also a directory of the user's."""
    return is_bundled(task) and Path(task).is_dir()


def list_name_conflicts(tasks: Iterable[str]) -> Iterator[str]:
    """Yield a notice for each allowed conflict. Conflicting config files fail when loaded."""
    for task in filter(is_shadowed_directory, dict.fromkeys(tasks)):
        yield f"This is the bundled task {task}. For your directory, write task=./{task}."
    if differs_from_bundled("config.yaml"):
        yield "conf/config.yaml is not read. Put your settings in conf/study/NAME.yaml."
    directory = USER_CONF_DIRECTORY / PROMPTS_DIRECTORY_NAME
    names = sorted(path.name for path in directory.glob("*.md"))
    if replaced := [name for name in names if differs_from_bundled(Path(directory.name, name))]:
        yield f"In a new study, {directory} replaces the bundled {', '.join(replaced)}."
