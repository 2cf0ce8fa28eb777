import subprocess

from tests.study.cli import INFORSI

WAL = "ledger.duckdb.wal"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def run_read_only(directory, *arguments):
    """Run `inforsi` with `directory` mounted read-only, which binds root too."""
    mounts = ["--dev-bind", "/", "/", "--ro-bind", directory, directory]
    return subprocess.run(["bwrap", *mounts, INFORSI, *arguments], capture_output=True, text=True)
