"""The known methods for the Thomson problem, and the programs assembled from them."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from textwrap import indent

from inforsi.solvers.catalogue import (
    Catalogue,
    Family,
    Method,
    parse_methods,
    render_methods,
    update_files,
)
from inforsi.solvers.thomson import search

ENTRY = "sphere.py"
SEPARATOR = b"\n\n# ===== Known methods."
"""Marks where sphere.py.template begins in an assembled program."""
SOURCES = ("geometry", "symmetry", "coulomb", "descent", "moves", "search", "program")
"""In dependency order."""

LOCAL = Family(
    "Local minimisation",
    "Nearly all the time goes into descents. Make each reach the bottom of its basin in fewer "
    "evaluations, and give up sooner on those that lead nowhere.",
)
STARTS = Family(
    "Starting layouts",
    "One descent finds one basin, and the start decides which. Try many starts, and starts with "
    "the structure that good layouts tend to have.",
)
PERTURBATION = Family(
    "Perturbation",
    "Low minima resemble each other. Disturb the best one known, descend again, and keep the "
    "result when it is lower.",
)

METHODS = (
    Method(
        search.QUASI_NEWTON,
        LOCAL.name,
        "L-BFGS along the sphere learns the curvature, so a descent converges to the last digits "
        "in a fraction of the evaluations.",
        "Descents follow the gradient, with an adaptive step.",
    ),
    Method(
        search.EARLY_REJECTION,
        LOCAL.name,
        "A descent is dropped once its recent progress shows that it will not beat the best, "
        "which leaves work for more descents.",
        "Every descent runs until it has converged.",
        (search.RESTARTS,),
    ),
    Method(
        search.SYMMETRIC_STARTS,
        STARTS.name,
        "Descend within each rotation group that fits n, where only one point of each orbit is "
        "free and minima are few, then release the best results from their symmetry.",
        "No descent is held to a symmetry.",
    ),
    Method(
        search.RESTARTS,
        STARTS.name,
        "Descend from fresh, evenly scattered random layouts, and keep the lowest result.",
        "The spiral is the only start without symmetry.",
    ),
    Method(
        search.BASIN_HOPPING,
        PERTURBATION.name,
        "Jolt every point of a known minimum by a part of the spacing, and descend again.",
        "No known minimum is jolted.",
    ),
    Method(
        search.CAP_TWISTS,
        PERTURBATION.name,
        "Turn a cap of a known minimum about its centre, which moves defects along the cut and "
        "keeps the lattice elsewhere, and descend again.",
        "No cap is turned.",
    ),
)


def _read_resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def build_solver_source() -> str:
    """Concatenate the solver's modules, because the task forbids a program to import its own."""
    imported: defaultdict[str | None, set[str]] = defaultdict(set)
    bodies = []
    for name in SOURCES:
        text = _read_resource(f"{name}.py")
        module = ast.parse(text)
        imports = [statement for statement in module.body if isinstance(statement, ast.ImportFrom)]
        for statement in imports:
            if not str(statement.module).startswith(__package__):
                imported[statement.module].update(alias.name for alias in statement.names)
        body = "\n".join(text.splitlines()[imports[-1].end_lineno :]).strip()
        bodies.append(f"# --- {ast.get_docstring(module)}\n\n{body}\n")
    header = sorted(
        f"from {module} import {', '.join(sorted(names))}\n" for module, names in imported.items()
    )
    return "\n\n".join(["".join(header), *bodies])


def _split_entry(program: Mapping[str, bytes]) -> tuple[bytes, str]:
    """Return the task's own baseline, and the assembled code after it, which may be empty."""
    original, _, appended = program[ENTRY].partition(SEPARATOR)
    return original, appended.decode()


class ThomsonCatalogue:
    families: tuple[Family, ...] = (LOCAL, STARTS, PERTURBATION)
    methods: tuple[Method, ...] = METHODS

    def get_methods(self, program: Mapping[str, bytes]) -> frozenset[str]:
        return parse_methods(_split_entry(program)[1])

    def assemble_program(
        self,
        baseline: Mapping[str, bytes],
        methods: Mapping[str, str],
        settings: Mapping[str, object],
    ) -> dict[str, bytes]:
        """`settings` is unused: the program receives them as the arguments of `place`."""
        appended = Template(_read_resource("sphere.py.template")).substitute(
            render_methods(self, baseline, methods), solver=indent(build_solver_source(), "    ")
        )
        original, _ = _split_entry(baseline)
        return update_files(baseline, {ENTRY: original + f"\n\n{appended}".encode()})

    def build_toolbox(self) -> dict[str, bytes]:
        return {
            "toolbox.py": build_solver_source().encode(),
            "TOOLBOX.md": _read_resource("TOOLBOX.md").encode(),
        }


CATALOGUE: Catalogue = ThomsonCatalogue()
