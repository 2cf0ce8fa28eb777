"""The known circle-packing methods, and the programs assembled from them."""

from collections.abc import Mapping
from importlib.resources import files
from string import Template

from ..catalogue import Catalogue, Family, Method, parse_methods, render_methods, update_files

ENTRY = "initial.py"
LAYOUT = "layout.py"
"""The file in which an assembled program keeps the task's own baseline."""
PACKAGE = "packing_solver"
HOST_ONLY_FILES = {"catalogue.py", "exact.py", "solve.py"}
OBSOLETE_FILES = {f"{PACKAGE}/race.py", f"{PACKAGE}/settling.py"}
"""Modules of an earlier release's solver, which do not work with the current ones."""

FAMILIES = (
    Family(
        "Joint optimisation",
        "Treat all centres and radii as one constrained continuous problem, and let an optimiser "
        "move them together.",
    ),
    Family(
        "Starting layouts",
        "A local optimum is only as good as its start. Try structured layouts, and many of them.",
    ),
    Family(
        "Perturbation",
        "Disturb a good packing, optimise it again, and keep the result when it is better.",
    ),
    Family(
        "Exact radii and finishing",
        "Waste no room that the centres already offer: find the best radii for them, and end "
        "with contacts that are tight and strictly legal.",
    ),
)
JOINT, STARTS, PERTURBATION, FINISHING = (family.name for family in FAMILIES)
REQUIRES_JOINT = ("joint_optimisation",)

METHODS = (
    Method(
        "joint_optimisation",
        JOINT,
        "Centres and radii move together to a local optimum, by L-BFGS on an augmented Lagrangian.",
        "Centres stay where a start or a move put them, and only the radii are fitted.",
    ),
    Method(
        "structured_starts",
        STARTS,
        "Start from staggered hexagonal rows, often framed by rows that lie along the side walls.",
        "The first start is the baseline's layout, and any others are random.",
    ),
    Method(
        "multiple_starts",
        STARTS,
        "Make many starts, and keep the best result. Where packings are perturbed, the starts race "
        "for that work, and shaking splices the leaders together.",
        "There is one start.",
    ),
    Method(
        "relocation",
        PERTURBATION,
        "Move a small circle into a hole, or in with a large circle, and optimise again.",
        "No circle jumps to another place.",
        REQUIRES_JOINT,
    ),
    Method(
        "shaking",
        PERTURBATION,
        "Heat and cool soft circles, everywhere or around one defect, or briefly reweight their "
        "radii, so that they find new neighbours. Then optimise again.",
        "No packing is heated or reweighted.",
        REQUIRES_JOINT,
    ),
    Method(
        "optimal_radii",
        FINISHING,
        "For fixed centres, a linear program gives the radii with the greatest sum.",
        "Radii come from the layout, from the optimiser, or from half the nearest distance.",
    ),
    Method(
        "strict_finish",
        FINISHING,
        "Newton's method closes the contacts to the last digits, and a last shrink makes the "
        "packing legal at tolerance 0.",
        "Leftover overlaps stay, and the validator deducts them.",
        REQUIRES_JOINT,
    ),
)


class PackingCatalogue:
    families: tuple[Family, ...] = FAMILIES
    methods: tuple[Method, ...] = METHODS

    def get_methods(self, program: Mapping[str, bytes]) -> frozenset[str]:
        return parse_methods(program[ENTRY].decode()) if _is_assembled(program) else frozenset()

    def assemble_program(
        self,
        baseline: Mapping[str, bytes],
        methods: Mapping[str, str],
        settings: Mapping[str, object],
    ) -> dict[str, bytes]:
        """`settings` is unused: the program takes n from the baseline's layout."""
        template = Template(_read_resource("initial.py.template").decode())
        entry = template.substitute(render_methods(self, baseline, methods)).encode()
        layout = baseline[LAYOUT if _is_assembled(baseline) else ENTRY]
        program = update_files(baseline, {**_read_solver_files(), LAYOUT: layout, ENTRY: entry})
        return {path: content for path, content in program.items() if path not in OBSOLETE_FILES}

    def build_toolbox(self) -> dict[str, bytes]:
        return {**_read_solver_files(), "TOOLBOX.md": _read_resource("TOOLBOX.md")}


def _is_assembled(program: Mapping[str, bytes]) -> bool:
    heading = _read_resource("initial.py.template").splitlines()[0]
    return LAYOUT in program and program[ENTRY].startswith(heading)


def _read_resource(name: str) -> bytes:
    return (files(__package__) / name).read_bytes()


def _read_solver_files() -> dict[str, bytes]:
    names = sorted({file.name for file in files(__package__).iterdir()} - HOST_ONLY_FILES)
    return {f"{PACKAGE}/{name}": _read_resource(name) for name in names if name.endswith(".py")}


CATALOGUE: Catalogue = PackingCatalogue()
