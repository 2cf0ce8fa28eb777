"""Build a member's turn from what it submitted, for a step whose replies cannot be replayed."""

from collections.abc import Iterator, Mapping

import inforsi
from inforsi import records
from inforsi.eval.replay.recording import RecordedToolCall, Turn

Files = Mapping[str, bytes]


def reconstruct_turn(
    submission: records.Submission, code_calls: Iterator[RecordedToolCall] | None = None
) -> Turn:
    content = submission.content.model_dump(mode="json")
    shape = content.pop("shape")
    tool = shape if shape == "give_up" else f"submit_{shape}"
    return Turn(calls=[*(code_calls or ()), RecordedToolCall(tool=tool, arguments=content)])


def generate_code_calls(
    repository: inforsi.Repository,
    version: records.CodeVersion,
    start: records.CodeVersion,
) -> Iterator[RecordedToolCall]:
    """Yield the calls that turn a workspace holding `start` into `version`, with its cells.

    `start` is the version's parent, or the failed candidate that it repairs.
    """
    previous, tip = repository.load_program(start.commit), repository.load_program(version.commit)
    parts = list(version.parts.items())
    reverted = {}
    for part, commit in parts if start.key == version.parent else parts[-1:]:
        program = repository.load_program(commit)
        yield from _generate_edit_calls(program, previous)
        yield RecordedToolCall(tool="commit", arguments={"part": part})
        reverted[part] = repository.merge_programs(program, tip, previous)
        previous = program
    for factor, commit in version.cells.items():
        yield RecordedToolCall(tool="checkout", arguments={"cell": factor})
        # `checkout` loads the revert, or the whole candidate if the revert conflicts.
        yield from _generate_edit_calls(
            repository.load_program(commit), reverted.get(factor) or tip, tip
        )


def _generate_edit_calls(target: Files, *workspaces: Files) -> Iterator[RecordedToolCall]:
    """Yield the calls that produce `target` from whichever of `workspaces` is loaded."""
    for path in sorted(workspaces[0].keys() - target.keys()):
        yield RecordedToolCall(tool="delete_file", arguments={"path": path})
    for path, content in target.items():
        if any(files.get(path) != content for files in workspaces):
            arguments = {"path": path, "content": content.decode()}
            yield RecordedToolCall(tool="write_file", arguments=arguments)
