"""Checks a program's syntax and entry function, without executing it.

Usage: light-check.py DIRECTORY [FUNCTION]. On failure, prints the reason and exits with 1.
"""

import symtable
import sys
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path

harness = import_module("harness")


def find_error(directory: Path, function: str | None = None) -> str | None:
    for path in sorted(directory.rglob("*.py")):
        name = path.relative_to(directory).as_posix()
        try:
            compile(path.read_bytes(), name, "exec", dont_inherit=True)
        except SyntaxError as error:
            return f"{name}, line {error.lineno or 1}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            return f"{name} cannot be compiled: {error!r}"
    entry = directory / harness.FACTS["entry"]
    if not entry.is_file():
        return f"The entry file {entry.name} is missing."
    symbols = symtable.symtable(decode_source(entry.read_bytes()), entry.name, "exec").get_symbols()
    defined_names = {
        symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()
    }
    if function and function not in defined_names:
        return f"{entry.name} must define {function}() at module level."
    violation: str | None = harness.find_rule_violation(harness.load_driver(), entry)
    return violation


if __name__ == "__main__":
    if reason := find_error(Path(sys.argv[1]), *sys.argv[2:]):
        print(reason)
        sys.exit(1)
