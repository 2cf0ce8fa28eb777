import signal
import sys

import click

DEFAULT_STUDY = "study=packing26"


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def check_setup(overrides: tuple[str, ...]) -> None:
    """Check the sandbox, the baseline and each model, and estimate what a study will take.

    Takes the keys of `inforsi run`. Sends one small request to each model, and starts no study.
    """
    from inforsi.pipeline.config.compose import configure
    from inforsi.pipeline.core.terminal_text import escape_control_characters
    from inforsi.pipeline.runner.doctor import run_checks

    if not any(override.lstrip("+").startswith(("study=", "task=")) for override in overrides):
        overrides = (DEFAULT_STUDY, *overrides)
    config = configure(*overrides)
    build_notice = " A first image takes minutes to build." * (config.sandbox.kind == "docker")
    click.echo(escape_control_characters(f"Checking {config.name}.{build_notice}"))
    # Handle SIGTERM like SIGINT, so that the baseline's job is removed on exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(
        0 if run_checks(config, lambda line: click.echo(escape_control_characters(line))) else 1
    )
