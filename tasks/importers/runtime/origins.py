"""Attributes a stack or an exception to the candidate or to the evaluator."""

import os
import traceback
from collections.abc import Iterable
from pathlib import Path

from .channel import PeerDisconnectedError, is_peer_error  # noqa: TID251


class FrameClassifier:
    def __init__(self, candidate_paths: list[str], isolated: bool) -> None:
        self._task_directory = Path.cwd()
        # An evaluator that passes the program's text to exec() compiles it as "<string>".
        self._candidate_paths = set() if isolated else {*candidate_paths, "<string>"}

    def count_candidate_frames(self, filenames: Iterable[str]) -> int:
        """Count the leading frames that ran for the candidate. `filenames` is innermost first."""
        frame_count = 0
        for depth, filename in enumerate(filenames, 1):
            is_file = not filename.startswith("<")
            path = os.path.normpath(self._task_directory / filename) if is_file else filename
            if path in self._candidate_paths:
                frame_count = depth
            elif Path(path).is_relative_to(self._task_directory):
                break
        return frame_count

    def describe_candidate_error(self, error: BaseException) -> tuple[str, str] | None:
        """Return the summary and unlogged traceback of the candidate's exception behind `error`.

        Returns None if the evaluator raised `error` on its own.
        """
        chain: list[BaseException] = []
        cause: BaseException | None = error
        while cause and cause not in chain:
            chain.append(cause)
            cause = cause.__cause__ or cause.__context__
        for cause in chain:
            summary = f"The program raised {type(cause).__name__}: {cause}"
            if isinstance(cause, PeerDisconnectedError):
                return str(cause), ""
            if is_peer_error(cause):
                return summary, ""
            frames = traceback.extract_tb(cause.__traceback__)
            if count := self.count_candidate_frames(frame.filename for frame in reversed(frames)):
                lines = traceback.format_list(frames[-count:])
                return summary, "".join(["Traceback (most recent call last):\n", *lines, summary])
        return None
