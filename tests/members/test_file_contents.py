"""Edits, versions and sandboxes keep a file's bytes and its executable bit."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.materials.text import format_listing
from inforsi.pipeline.members.tools import TOOLS, CopyFile
from inforsi.pipeline.members.workspace import Workspace, get_text, read_page
from inforsi.pipeline.versions.diffs import format_diff
from inforsi.tasks import ExecutableContent
from inforsi.tasks.format.edit_rules import find_change_outside_blocks, find_protected_change
from inforsi.tasks.format.writing import write_files
from tests.sandbox.conftest import SandboxHarness, all_sandboxes

LATIN_1 = b"# coding: latin-1\nLETTER = '\xe9'\nx = 1\n"
SCRIPT = ExecutableContent(b"#!/bin/sh\necho 1\n")


def create_workspace(files):
    return Workspace(files, ["__pycache__", "solution.json", "metrics.json"], "solution.json")


@pytest.mark.parametrize(
    ("path", "content", "old", "new", "expected"),
    [
        ("a.py", LATIN_1, "x = 1", "x = 2", LATIN_1.replace(b"x = 1", b"x = 2")),
        ("a.py", LATIN_1, "'é'", "'éü'", LATIN_1.replace(b"\xe9", b"\xe9\xfc")),
        ("a.py", LATIN_1, "latin-1", "utf-8", "# coding: utf-8\nLETTER = 'é'\nx = 1\n".encode()),
        ("a.py", b"# coding: cp1252 \xe9\n1", "\n1", "\n'€'", b"# coding: cp1252 \xe9\n'\x80'"),
        ("a.py", b"\xef\xbb\xbfx = 1\n", "x", "é", b"\xef\xbb\xbf\xc3\xa9 = 1\n"),
        ("a.txt", b"a\r\nb\nc\r\nd\r", "a\nb\nc", "A\nb\nC\ne", b"A\r\nb\nC\r\ne\r\nd\r"),
        ("a.txt", b"a\rb\r", "a\nb", "a\nc\nb", b"a\rc\rb\r"),
        ("a.c", b"/* \xe9 */ 1;\n", "/* \ufffd */ 1", "/* \ufffd */ 2", b"/* \xe9 */ 2;\n"),
    ],
)
def test_edit_preserves_other_bytes(path, content, old, new, expected):
    workspace = create_workspace({path: content})
    workspace.edit_file(path, old, new)
    assert workspace.files[path] == expected


FRAGMENTS = st.sampled_from([b"a", b"\r\n", b"\n", b"\xe9", b"\xc3\xa9", b" "])


@settings(derandomize=True)
@given(st.lists(FRAGMENTS).map(b"".join), st.lists(FRAGMENTS).map(b"".join), st.booleans())
def test_edit_preserves_bytes_of_quoted_context(prefix, suffix, rewrite):
    workspace = create_workspace({"a.txt": b"\xef\xbb\xbf" + prefix + b"1" + suffix})
    text = get_text(workspace.files, "a.txt")
    if rewrite:
        workspace.write_text("a.txt", text.replace("1", "22"))
    else:
        workspace.edit_file("a.txt", text, text.replace("1", "22"))
    assert workspace.files["a.txt"] == b"\xef\xbb\xbf" + prefix + b"22" + suffix


@pytest.mark.parametrize(
    ("path", "content", "old", "new", "reason"),
    [
        ("a.py", LATIN_1, "x = 1", "x = '圆'", "iso-8859-1, which cannot represent"),
        ("a.py", LATIN_1, "latin-1", "hex", "coding line of a.py is invalid"),
        ("a.c", b"\xe9 1", "1", "ü", "must be ASCII"),
    ],
)
def test_edit_rejects_unencodable_text(path, content, old, new, reason):
    workspace = create_workspace({path: content})
    with pytest.raises(ToolCallError, match=reason):
        workspace.edit_file(path, old, new)
    assert workspace.files[path] == content


def test_coding_line_applies_to_reads_and_new_files():
    workspace = create_workspace({})
    workspace.write_text("a.py", LATIN_1.decode("latin-1"))
    files = workspace.files
    assert files == {"a.py": LATIN_1}
    for text in (
        read_page(files, "a.py", 1),
        format_listing(files, "a.py", 999, {}),
        format_diff({}, files),
    ):
        assert "'é'" in text


@pytest.mark.parametrize("content", [LATIN_1, b"\0\xff\r\n", b"\xef\xbb\xbfa\r\n", SCRIPT])
def test_copy_file_preserves_bytes_and_mode(content):
    call = SimpleNamespace(
        view=SimpleNamespace(get_version=lambda name: SimpleNamespace(key=name)),
        team=SimpleNamespace(versions=SimpleNamespace(get_files=lambda key: {"a": content})),
        workspace=create_workspace({}),
    )
    TOOLS["copy_file"].handler(call, CopyFile(path="a", version="base", to="b"))
    copy = call.workspace.files["b"]
    assert (copy, type(copy)) == (content, type(content))


def test_output_names_are_reserved_only_at_top_level():
    workspace = create_workspace({})
    for path in ("lib/metrics.json", "lib/solution.json"):
        workspace.write_text(path, "{}")
    for path in ("metrics.json", "solution.json", "lib/__pycache__/a", "lib/.git/config"):
        with pytest.raises(ToolCallError, match="never stored"):
            workspace.write_text(path, "{}")
    assert list(workspace.files) == ["lib/metrics.json", "lib/solution.json"]


def test_edits_preserve_executable_bits():
    workspace = create_workspace({"a.py": ExecutableContent(b"x = 1\n"), "b": SCRIPT})
    workspace.edit_file("a.py", "x = 1", "x = 2")
    workspace.write_text("b", "same\r\n")
    workspace.write_text("c", "same\r\n")
    files = workspace.files
    assert [path for path in files if isinstance(files[path], ExecutableContent)] == ["a.py", "b"]


def test_mode_change_of_protected_file_is_rejected():
    assert "protected" in find_protected_change({"a": SCRIPT}, {"a": SCRIPT[:]}, ["a"])


@all_sandboxes
def test_executable_files_run_in_sandbox(kind, tmp_path):
    write_files(tmp_path / "data", {"tool": SCRIPT, "plain": b""})
    SandboxHarness(kind, tmp_path).assert_succeeds(
        """
        import os, subprocess
        for directory in ("bin", "support", "data"):
            assert subprocess.check_output([f"./{directory}/tool"]) == b"1\\n"
            assert not os.stat(f"{directory}/plain").st_mode & 0o111
        """,
        files={"bin/tool": SCRIPT, "bin/plain": b""},
        read_only={"support/tool": SCRIPT, "support/plain": b""},
        mounts={"data": tmp_path / "data"},
    )


BLOCKS = b'a = """\nb\n"""\n# EVOLVE-BLOCK-START\nc = 1\n# EVOLVE-BLOCK-END\nd = 1\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "is_allowed"),
    [
        ("a.c", b"c = 1", b"c = 2", True),
        ("a.c", b"\n", b"\r\n", True),
        ("a.c", b"d = 1", b"d = 2", False),
        ("Makefile", b"d = 1", b"d = 1 ", False),
        ("a.sh", b"END\n", b"END\r", False),
        ("a.py", b"d = 1", b"e = 1\nd = 1", False),
    ],
)
def test_blocks_are_enforced_in_every_file_type(path, old, new, is_allowed):
    reason = find_change_outside_blocks({path: BLOCKS}, {path: BLOCKS.replace(old, new)})
    assert (reason is None) == is_allowed
