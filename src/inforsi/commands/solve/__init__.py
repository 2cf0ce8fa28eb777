"""`inforsi solve`"""

import math
from pathlib import Path

import click

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.core.terminal_text import escape_control_characters

_OUTPUT_PATH = click.Path(dir_okay=False, writable=True, path_type=Path)


def _check_finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


@click.command(context_settings={"show_default": True})
@click.argument("name", type=click.Choice(["packing", "thomson"], case_sensitive=False))
@click.option("--n", type=int, required=True, help="The number of circles or points.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    callback=_check_finite,
    default=10.0,
    help="CPU time for each core, without imports and compilation.",
)
@click.option("--seed", type=click.IntRange(0), default=1)
@click.option("--target", type=float, callback=_check_finite, help="Stop at a score this good.")
@click.option("--cores", type=click.IntRange(1, 256), default=1, help="Parallel searches.")
@click.option("--out", type=_OUTPUT_PATH, required=True, help="The JSON file for the best result.")
@click.option("--draw", type=_OUTPUT_PATH, help="An SVG file for its picture.")
def solve_command(
    name: str,
    n: int,
    seconds: float,
    seed: int,
    target: float | None,
    cores: int,
    out: Path,
    draw: Path | None,
) -> None:
    """Run the best solver for a bundled problem, with no study.

    The score is the sum of radii for packing, and the energy for thomson. Ctrl-C keeps the best
    result so far.
    """
    from inforsi.commands.solve.problems import PROBLEMS
    from inforsi.commands.solve.progress import (
        check_writable,
        is_picture_file,
        is_result_file,
        run_search,
        save_picture,
    )
    from inforsi.solvers.parallel_search import ParallelSearch

    problem = PROBLEMS[name]
    if n not in problem.sizes:
        message = f"{name} requires n from {problem.sizes[0]} to {problem.sizes[-1]}; got {n}."
        raise click.BadParameter(message, param_hint="'--n'")
    if draw and draw.resolve() == out.resolve():
        raise click.BadParameter("the picture would replace the --out file.", param_hint="'--draw'")
    paths = [out, draw] if draw else [out]
    check_writable(out, is_result_file)
    if draw:
        check_writable(draw, is_picture_file)

    search = ParallelSearch(name, problem.is_at_least_as_good, n, seconds, seed, target, cores)
    is_interrupted = run_search(search, problem.quantity, out)
    if best := search.best:
        if draw:
            save_picture(draw, problem.draw_picture(best))
        click.echo(
            f"n={n}: {problem.quantity} {best['score']:.12f} "
            f"after {best['search_seconds']:.2f} CPU seconds."
        )
        click.echo(problem.compare_with_records(n, best))
        if target is not None and not problem.is_at_least_as_good(best["score"], target):
            click.echo(f"The target, {target}, was not reached.")
        click.echo(escape_control_characters(f"Wrote {' and '.join(map(str, paths))}."))
    else:
        click.echo("Stopped before the first result, so nothing was written.", err=True)
    if is_interrupted:
        raise Interrupted
