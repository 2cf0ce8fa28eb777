import pytest

from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.workspace import Workspace, read_page
from inforsi.tasks import ExecutableContent, SymlinkContent


@pytest.fixture
def workspace():
    return Workspace(
        {"initial.py": b"def f():\r\n    a = 1\r\n    b = 1\r\n"}, ["metrics.json"], "solution.json"
    )


@pytest.mark.parametrize(
    "path",
    [
        "../x.py",
        "/etc/x",
        "a/../../x",
        "a//b",
        "",
        "a\\b",
        "a\0",
        ".GIT/config",
        "Metrics.json",
        "Initial.py",
        "initial.py/x",
    ],
)
def test_write_rejects_escaping_reserved_or_conflicting_path(workspace, path):
    with pytest.raises(ToolCallError):
        workspace.write_text(path, "")
    assert list(workspace.files) == ["initial.py"]


def test_edit_ignores_line_ends(workspace):
    workspace.edit_file("./initial.py", "a = 1\n    b", "a = 2\n    b")
    assert workspace.files["initial.py"] == b"def f():\r\n    a = 2\r\n    b = 1\r\n"


@pytest.mark.parametrize(
    ("old", "expected_message"),
    [("= 1", r"lines \[2, 3\]"), ("\ta = 1", "nearest lines, from line 1:\ndef f")],
)
def test_edit_without_unique_match_reports_line_numbers(workspace, old, expected_message):
    with pytest.raises(ToolCallError, match=expected_message):
        workspace.edit_file("initial.py", old, "")


def test_write_rejects_content_above_size_limit(workspace):
    with pytest.raises(ToolCallError, match="at most"):
        workspace.write_text("数据 1.txt", "x" * 1_000_001)


def test_pages_concatenate_to_whole_file():
    text = "".join(f"line {n}\n" for n in range(5000))
    first_page, _, footer = read_page({"a": text.encode()}, "a", 1).rpartition("\n[")
    next_line = int(footer.rpartition("=")[2].rstrip(".]"))
    assert f"{first_page}\n" + read_page({"a": text.encode()}, "a", next_line) == text


def test_existing_file_is_editable_regardless_of_name():
    workspace = Workspace({"solver (v2).py": b"a = 1"}, [], "solution.json")
    workspace.edit_file("solver (v2).py", "1", "2")
    assert workspace.files == {"solver (v2).py": b"a = 2"}


def test_read_page_counts_lines_like_python():
    assert read_page({"a": "one\x0c\u2028\ntwo\n".encode()}, "a", 2) == "two\n"


def test_symlink_is_neither_copied_nor_edited():
    files = {"link": SymlinkContent(b"tool"), "tool": ExecutableContent(b"exit 0")}
    workspace = Workspace(files, (), "solution.json")
    for path, content in (("tool", files["link"]), ("link", b"text")):
        with pytest.raises(ToolCallError, match="symbolic link"):
            workspace.write_bytes(path, content)
