import json
import sys
from pathlib import Path

import click


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="DIR... [KEY=VALUE]...")
@click.option("--json", "as_json", is_flag=True, help="Print the complete report as JSON.")
def audit_command(arguments: tuple[str, ...], as_json: bool) -> None:
    """Audit round zero of one or more studies. Exits with 0 only on a pass.

    The judge is Jev if TYPESAFE_API_KEY is set. For a model instead, add
    judge=compatible judge.name=NAME judge.base_url=URL.
    """
    from inforsi import print_output, stop_on_signals
    from inforsi.eval.round_zero.audit import audit_studies
    from inforsi.eval.round_zero.judge import create_judge
    from inforsi.eval.round_zero.settings import parse_audit_options
    from inforsi.eval.round_zero.table import format_report

    # A directory name may contain =.
    directories = [
        argument for argument in arguments if "=" not in argument or Path(argument).is_dir()
    ]
    overrides = [argument for argument in arguments if argument not in directories]
    options = parse_audit_options(overrides)
    if unknown_overrides := [
        *options.study_overrides,
        *(argument for argument in overrides if argument.startswith("audits=")),
    ]:
        key = unknown_overrides[0].partition("=")[0]
        raise click.UsageError(
            f"{key} is not a directory, nor one of judge, judge.… or request_characters."
        )
    if not directories:
        raise click.UsageError("At least one study directory is required.")
    with stop_on_signals() as stop_event:
        report = audit_studies(
            [Path(argument) for argument in directories], options, create_judge(options), stop_event
        )
    print_output(json.dumps(report, indent=2) if as_json else format_report(report))
    sys.exit(0 if report["passed"] else 1)
