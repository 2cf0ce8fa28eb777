"""A program: a git tree, read as a mapping from path to content."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from inforsi.tasks import ExecutableContent, Files, SymlinkContent

CONTENT_TYPES: dict[bytes, type[bytes]] = {
    b"100644": bytes,
    b"100755": ExecutableContent,
    b"120000": SymlinkContent,
}
"""Maps git's file modes to the types that mark them in `Files`."""
FILE_MODES = {content_type: mode for mode, content_type in CONTENT_TYPES.items()}


class Program(Mapping[str, bytes]):
    """Immutable. Its files are read on first access, so merging and committing read none."""

    def __init__(self, tree_id: str, read_files: Callable[[], Files]) -> None:
        self.tree_id = tree_id
        self._read_files = read_files

    @cached_property
    def _files(self) -> Files:
        return self._read_files()

    def __getitem__(self, path: str) -> bytes:
        return self._files[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
