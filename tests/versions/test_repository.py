"""Programs as git trees, against the real git command."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi import Stopped
from inforsi.pipeline.versions import git
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.repository import Repository
from inforsi.tasks import ExecutableContent, SymlinkContent

PATHS = st.sampled_from(["a", "a/b", "c.rs", "lib/数据 1.bin", 'q"\\\n.txt', ".gitattributes"])
CONTENTS = st.builds(
    lambda content_type, data: content_type(data),
    st.sampled_from([bytes, ExecutableContent, SymlinkContent]),
    st.binary(max_size=20),
)
PROGRAMS = st.dictionaries(PATHS, CONTENTS).filter(lambda files: not {"a", "a/b"} <= files.keys())


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository.create(tmp_path_factory.mktemp("我的 study"), ".tmp-")


def add_types(files):
    return {path: (type(content), content) for path, content in files.items()}


def build_series(repository, base, **snapshots):
    """Each program is one file, with a line for each character of its string."""

    def write_lines(text):
        return repository.write_program({"f": "".join(f"{line}\n" for line in text).encode()})

    series = PatchSeries(repository, write_lines(base))
    for label, text in snapshots.items():
        series = series.add_patch(label, write_lines(text))
    return series, write_lines


def read_lines(program):
    return program["f"].decode().replace("\n", "")


@settings(max_examples=25)
@given(PROGRAMS, PROGRAMS)
def test_paths_modes_and_bytes_round_trip_from_any_base(repository, before, after):
    program = repository.write_program(after, repository.write_program(before))
    commit = repository.create_commit(program, None, "message")
    reopened = Repository(repository.path.parent).load_program(commit)
    assert add_types(reopened) == add_types(after)
    assert reopened.tree_id == repository.write_program(after).tree_id


def test_a_one_file_change_stores_only_that_file_and_its_trees(tmp_path):
    repository = Repository.create(tmp_path, ".tmp-")
    files = {f"{index % 20}/{index}.c": b"%d" % index for index in range(2000)}
    base = repository.write_program(files)
    objects_before = set(repository.path.glob("objects/*/*"))
    repository.write_program(files | {"3/3.c": b"changed"}, base)
    # A blob, two trees, and the commit that fast-import needs.
    assert len(set(repository.path.glob("objects/*/*")) - objects_before) == 4


def test_the_users_git_settings_change_nothing(tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = true\n[commit]\ngpgsign = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "absent"))
    repository = Repository.create(tmp_path, ".tmp-")
    commit = repository.create_commit(repository.write_program({"a": b"1\r\n"}), None, "message")
    repository.update_ref("refs/tags/base", commit)
    monkeypatch.undo()
    assert subprocess.check_output(["git", "-C", repository.path, "show", "base:a"]) == b"1\r\n"


@pytest.mark.parametrize(("script", "cause"), [(None, "not on the PATH"), ("2.34.1", "2.34.1")])
def test_a_missing_or_old_git_is_named(tmp_path, monkeypatch, script, cause):
    if script:
        (tmp_path / "git").write_text(f"#!/bin/sh\necho git version {script}\n")
        (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Stopped, match=rf"git 2\.38 or later.*{cause}"):
        git.check_git_version.__wrapped__()


def test_a_revert_keeps_other_patches_or_reports_a_conflict(repository):
    series, _ = build_series(repository, "abcde", p1="Abcde", p2="AbcDe", p3="AbcDE")
    assert read_lines(series.revert_patch("p1", series.tip)) == "abcDE"
    assert series.revert_patch("p2", series.tip) is None
    assert read_lines(series.revert_patch("p3", series.tip)) == "AbcDe"


def test_a_correction_is_squashed_into_its_patch_or_else_the_one_it_conflicts_with(repository):
    series, write_lines = build_series(repository, "abcde", p1="Abcde", p2="AbcdE")
    for text, expected in (("XbcdE", ["Xbcde", "XbcdE"]), ("AbcdX", ["Abcde", "AbcdX"])):
        snapshots = series.add_patch("p1", write_lines(text)).snapshots
        assert list(map(read_lines, snapshots.values())) == expected


def test_a_history_without_a_patch_ends_at_the_given_program(repository):
    series, write_lines = build_series(repository, "abcde", p1="Abcde", p2="ABcde", p3="ABcDe")
    commits = series.drop_patch("p1", write_lines("aBcDe"))
    assert [(labels, read_lines(one)) for labels, one in commits] == [(["p2", "p3", "p1"], "aBcDe")]
    commits = series.drop_patch("p2", write_lines("AbcDe"))
    assert [(labels, read_lines(one)) for labels, one in commits] == [
        (["p1"], "Abcde"),
        (["p3"], "AbcDe"),
    ]
    labels, program = series.drop_patch("p2", write_lines("AxcDe"))[-1]
    assert (labels, read_lines(program)) == (["p2"], "AxcDe")
