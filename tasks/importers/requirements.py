"""The packages that an imported task needs."""

import ast
import sys
from collections.abc import Collection
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.importers.sources import find_imports, get_top_level_names

TOOLS = frozenset({"openevolve", "shinka", "shinka-evolve"})
_PLOTTING = frozenset({"matplotlib", "seaborn", "plotly"})
# Any other import is reported: a package installed under a guessed name could be malicious.
_PACKAGES = {
    **{name: name for name in ("numpy", "scipy", "numba", "sympy", "mpmath", "networkx")},
    **{name: name for name in ("pandas", "torch", "jax", "optax", "tqdm", "psutil", *_PLOTTING)},
    "yaml": "pyyaml",
    "sklearn": "scikit-learn",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
}
_TESTED_PINS = Path(__file__).parents[1] / "bundled" / "packing" / "requirements.txt"


def resolve_requirements(
    requirements_text: str, trees: Collection[ast.Module], local_modules: Collection[str]
) -> tuple[list[Requirement], list[str]]:
    """Return the requirements, and notes on them for the user."""
    available = {*sys.stdlib_module_names, *local_modules, *TOOLS}
    used_modules = (
        get_top_level_names(name for tree in trees for name in find_imports(tree)) - available
    )
    eager_modules = (
        get_top_level_names(
            name for tree in trees for name in find_imports(tree, top_level_only=True)
        )
        - available
    )
    imported = {
        name: Requirement(name) for name in map(_PACKAGES.get, sorted(used_modules)) if name
    }
    requirements = imported | _parse_requirements(requirements_text)
    # The examples list plotting libraries for a preview that no evaluation calls.
    excluded = TOOLS | (_PLOTTING - eager_modules)
    pins = _parse_requirements(_TESTED_PINS.read_text(encoding="utf-8"))
    selected = [
        _apply_pin(requirement, pins.get(name))
        for name, requirement in requirements.items()
        if name not in excluded
    ]
    unknown = [
        name
        for name in used_modules - _PACKAGES.keys()
        if canonicalize_name(name) not in requirements
    ]
    unused = requirements.keys() - {
        *imported,
        *map(canonicalize_name, used_modules),
        *excluded,
        *pins,
    }
    notes = []
    if unknown:
        notes.append(
            f"No known package provides {', '.join(sorted(unknown))}. "
            "If the task needs one of these, add its package to requirements.txt."
        )
    elif unused:
        notes.append(
            f"Nothing imports {', '.join(sorted(unused))}. These stay in requirements.txt for "
            "candidates to use, so the task needs Docker or a host that has them."
        )
    return selected, notes


def _parse_requirements(text: str) -> dict[str, Requirement]:
    lines = filter(None, (line.partition("#")[0].strip() for line in text.splitlines()))
    requirements: dict[str, Requirement] = {}
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise TaskError(f"requirements.txt: {line!r} does not name a package.") from None
        requirements[canonicalize_name(requirement.name)] = requirement
    return requirements


def _apply_pin(requirement: Requirement, pin: Requirement | None) -> Requirement:
    is_compatible = (
        pin
        and not requirement.extras
        and requirement.specifier.contains(next(iter(pin.specifier)).version)
    )
    return pin if pin and is_compatible and not requirement.url else requirement
