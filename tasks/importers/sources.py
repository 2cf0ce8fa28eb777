"""Static analysis of the imports in Python source."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from inforsi.tasks.format.contract import Files, TaskError


def parse_source(name: str, source: bytes) -> ast.Module:
    try:
        return ast.parse(source, name)
    except (SyntaxError, ValueError) as error:
        raise TaskError(f"{name} is not valid Python: {error}") from None


def find_imports(tree: ast.AST, *, top_level_only: bool = False) -> set[str]:
    """Return dotted names. With `top_level_only`, only those of unconditional imports."""
    nodes: Iterable[ast.AST] = ast.iter_child_nodes(tree) if top_level_only else ast.walk(tree)
    return {name for node in nodes for name in _iter_imported_names(node)}


def _iter_imported_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield from (f"{node.module}.{alias.name}" for alias in node.names)


def get_top_level_names(names: Iterable[str]) -> set[str]:
    return {name.partition(".")[0] for name in names}


def get_module_name(path: str) -> str:
    return PurePosixPath(path).parts[0].removesuffix(".py")


def parse_reachable_files(entry_path: str, files: Files) -> dict[str, ast.Module]:
    """Parse `entry_path` and its transitive imports, including all files of an imported package."""
    trees: dict[str, ast.Module] = {}
    pending_paths = [entry_path]
    while pending_paths:
        if (path := pending_paths.pop()) not in trees:
            trees[path] = parse_source(path, files[path])
            imported_modules = get_top_level_names(find_imports(trees[path]))
            pending_paths += [
                name
                for name in files
                if name.endswith(".py") and get_module_name(name) in imported_modules
            ]
    return trees


def has_dynamic_execution(tree: ast.Module) -> bool:
    """Return whether `tree` uses exec or runpy, which the import hook cannot intercept."""
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return "exec" in names or "runpy" in get_top_level_names(find_imports(tree))
