"""A task's known methods, as used by the catalogue team and the toolbox."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol


@dataclass(frozen=True)
class Family:
    """Related methods. A researcher's entry is one family."""

    name: str
    body: str
    """The starting point for this line of work. It contains no answer and no score."""


@dataclass(frozen=True)
class Method:
    name: str
    family: str
    mechanism: str
    when_off: str
    requires: tuple[str, ...] = ()
    """Methods without which this one has little or no effect. It still runs without them."""


class Catalogue(Protocol):
    families: tuple[Family, ...]
    methods: tuple[Method, ...]

    def get_methods(self, program: Mapping[str, bytes]) -> frozenset[str]:
        """Return the methods that `program` uses. The task's own baseline uses none."""

    def assemble_program(
        self,
        baseline: Mapping[str, bytes],
        methods: Mapping[str, str],
        settings: Mapping[str, object],
    ) -> dict[str, bytes]:
        """Return a complete program that uses the baseline's methods and `methods`.

        `methods` maps each added method to the answer path that it reports. With none added, the
        program scores what `baseline` scores. Unchanged files are `baseline`'s own objects.
        `settings` are the task's. The program counts work and never reads a clock, so its result
        is a deterministic function of the seed.
        """

    def build_toolbox(self) -> dict[str, bytes]:
        """Return the solver's files by their paths in a program, and their TOOLBOX.md."""


def load_catalogue(name: str) -> Catalogue:
    """Import a catalogue, without the numerical libraries that its programs need."""
    catalogue: Catalogue = import_module(f"inforsi.solvers.{name}.catalogue").CATALOGUE
    return catalogue


def render_methods(
    catalogue: Catalogue, baseline: Mapping[str, bytes], methods: Mapping[str, str]
) -> dict[str, str]:
    """Return the `methods` and `answer_paths` values of a program template."""
    names = [method.name for method in catalogue.methods]
    if unknown := sorted(methods.keys() - names):
        raise ValueError(f"Unknown method {unknown[0]}. Valid methods: {', '.join(names)}.")
    inherited = catalogue.get_methods(baseline)
    if duplicates := sorted(inherited & methods.keys()):
        raise ValueError(f"The baseline already uses the method {duplicates[0]}.")
    return {
        "methods": "".join(f'\n    "{name}",' for name in names if name in {*inherited, *methods}),
        "answer_paths": json.dumps(dict(sorted(methods.items()))),
    }


def parse_methods(source: str) -> frozenset[str]:
    """Return the methods listed in `source`, a rendered program template.

    An exported program from an earlier release has `"method": SWITCH,` or `"method": (SWITCH, …),`
    rows instead, and uses the methods whose switch is True.
    """
    enabled = {"", "True", *re.findall(r"(?m)^(\w+) = True\b", source)}
    rows = re.findall(r'(?m)^    "(\w+)"(?:,|: \(?(\w+),)', source)
    return frozenset(method for method, switch in rows if switch in enabled)


def update_files(baseline: Mapping[str, bytes], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Overlay `files` on `baseline`, keeping `baseline`'s object where the content is equal."""
    changed = {path: content for path, content in files.items() if baseline.get(path) != content}
    return {**baseline, **changed}
