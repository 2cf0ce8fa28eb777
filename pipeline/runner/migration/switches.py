"""In format 1, a factor is a module constant such as `R1A_P2 = True`, called its switch."""

import ast

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.versions.source_text import detect_encoding
from inforsi.tasks import Files


def disable_factor(files: Files, protocol_id: str, factor_id: str) -> Files:
    """Return `files` with the factor's switch set to False, and every other byte unchanged."""
    path, value = _find_definition(files, f"{protocol_id}_{factor_id}".upper())
    lines = files[path].splitlines(keepends=True)
    line = lines[value.lineno - 1]
    # `col_offset` counts UTF-8 bytes whatever the file's encoding, and omits a byte order mark.
    encoding = detect_encoding(path, files[path])
    prefix = line.decode(encoding, "ignore").encode()[: value.col_offset].decode(errors="ignore")
    index = line.index(b"True", len(prefix.encode(encoding)))
    lines[value.lineno - 1] = line[:index] + b"False" + line[index + len(b"True") :]
    return {**files, path: type(files[path])(b"".join(lines))}


def _find_definition(files: Files, switch: str) -> tuple[str, ast.Constant]:
    """Format 1 accepted a candidate only if these files parse and define each switch once."""
    for path, source in files.items():
        if not path.endswith(".py") or switch.encode() not in source:
            continue
        for statement in ast.parse(source, path).body:
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=True) as value)
                    | ast.AnnAssign(
                        target=ast.Name(id=name), value=ast.Constant(value=True) as value
                    )
                ) if name == switch:
                    return path, value
    raise Stopped(
        f"The study cannot be migrated: its stored candidate has no line `{switch} = True`. "
        "Restore its repo.git from a copy, and rerun."
    )
