"""Check a study's prerequisites and estimate its cost before it starts."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.formatting import format_cost, format_duration, format_score
from inforsi.pipeline.core.settings import Config, ModelSettings
from inforsi.pipeline.core.user_errors import USER_ERRORS
from inforsi.pipeline.members import tools
from inforsi.pipeline.members.conversation import get_json_size
from inforsi.pipeline.members.materials.build import BYTES_PER_TOKEN, MAX_CODE_CHARACTERS
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.providers import probe_model
from inforsi.pipeline.runner import forecast
from inforsi.pipeline.runner.actions.freeze import (
    check_description_size,
    check_team,
    load_first_program,
)
from inforsi.pipeline.runner.backends import is_code_trusted
from inforsi.pipeline.runner.disk_space import check_free_disk_space
from inforsi.pipeline.runner.recovery import check_prices
from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.pipeline.sandbox import open_sandbox
from inforsi.pipeline.versions.git import check_git_version
from inforsi.tasks import is_bundled


def run_checks(config: Config, write_line: Callable[[str], None]) -> bool:
    """Run every check, even after a failure. Return whether all passed."""
    estimate: list[str] = []
    notices: list[str] = []
    checks: dict[str, Callable[[], str]] = {
        "Directory": partial(_check_directory, config),
        "Git": lambda: f"version {check_git_version()}",
        f"Sandbox ({config.sandbox.kind})": partial(_check_sandbox, config, estimate, notices),
    }
    for model, members in _group_members_by_model(config):
        checks[f"Model {model.name} ({', '.join(members)})"] = partial(_check_model, model)
    if config.max_cost is not None:
        checks["Prices"] = partial(_check_cost_cap, config)
    failed = []
    for name, check in checks.items():
        try:
            write_line(f"ok      {name}: {check()}")
        except USER_ERRORS as error:
            failed.append(name)
            write_line(f"FAILED  {name}: {error}")
    for notice in notices:
        write_line(f"\n{notice}")
    if estimate:
        write_line("\n".join(["", *estimate]))
    write_line(f"\nFix these first: {'; '.join(failed)}." if failed else "\nAll is ready.")
    return not failed


def _check_directory(config: Config) -> str:
    directory = Path(config.root).expanduser().resolve() / config.name
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    with TemporaryFile(dir=nearest):
        check_free_disk_space(nearest)
    return f"{directory} can be written"


def _check_sandbox(config: Config, estimate: list[str], notices: list[str]) -> str:
    check_description_size(config)
    settings = config.sandbox
    if settings.kind == "local":
        # A baseline may be trusted where the code that follows it is not.
        open_sandbox(settings, {}, trusted=is_code_trusted(config, is_bundled(config.task)))
    with open_task_checker(config.task, config.task_settings, **settings.model_dump()) as checker:
        task = checker.task
        check_team(config, task)
        program, omission_notice = load_first_program(config, task)
        notices += [omission_notice] if omission_notice else []
        result = checker.check_program(program)
        if not result.verdict.valid:
            raise Stopped(f"The baseline has no score. {result.verdict.reason}\n{result.log}")
        seconds, limit_seconds = result.seconds or 0, task.config.limits.seconds
        tool_schemas = tools.get_tool_definitions(smoke_runs=bool(task.config.smoke_seconds))
        size = get_json_size(
            [tool_schemas, Prompts.load_current().sources["role.md"], task.description]
        )
        size += min(MAX_CODE_CHARACTERS, sum(map(len, program.values())))
    estimate += _format_estimate(config, size // BYTES_PER_TOKEN, seconds, limit_seconds)
    image_status = "the image is built, and " * (settings.kind == "docker")
    return (
        f"{image_status}the baseline scores {format_score(result.verdict.score)} in {seconds:.2f} s"
    )


def _group_members_by_model(config: Config) -> list[tuple[ModelSettings, list[str]]]:
    members_by_model: dict[str, list[str]] = {}
    for member in config.team if config.uses_models else ():
        members_by_model.setdefault(config.get_model_settings(member).model_dump_json(), []).append(
            member
        )
    return [
        (
            config.get_model_settings(members[0]),
            ["all members"] if len(members_by_model) == 1 else members,
        )
        for members in members_by_model.values()
    ]


def _check_model(model: ModelSettings) -> str:
    start_time = time.monotonic()
    reply = probe_model(model, Event())
    usage = ". It reports no usage, so tokens will be estimated" * (reply.input_tokens is None)
    return f"it called a tool in {time.monotonic() - start_time:.1f} s{usage}"


def _check_cost_cap(config: Config) -> str:
    check_prices(config)
    return f"known, so max_cost={config.max_cost:g} can be enforced"


def _format_estimate(
    config: Config, initial_tokens: int, baseline_seconds: float, limit_seconds: float
) -> Iterator[str]:
    low, high = (
        forecast.estimate_minimum(config, initial_tokens, baseline_seconds),
        forecast.estimate_maximum(config, initial_tokens, limit_seconds),
    )
    yield "Estimate for the whole study"
    yield f"  Rounds:   {low.rounds} to {high.rounds}, after round zero"
    yield f"  Runs:     {low.runs} to {high.runs}, with the closing runs"
    yield f"  Time:     {format_duration(low.seconds)} to {format_duration(high.seconds)}"
    yield from (
        _format_usage_estimate(config, low, high) if config.uses_models else ["  Cost:     none"]
    )
    yield (
        "\nHow: the fewest rounds spend all they may on evidence, and the most spend none. Runs "
        f"are sequential, each between the baseline's {baseline_seconds:.2f} s and the limit of "
        f"{limit_seconds:g} s."
    )
    if config.uses_models:
        minimum, maximum = forecast.MIN_USAGE, forecast.MAX_USAGE
        yield (
            f"The first request is about {initial_tokens:,} tokens, estimated from its size. "
            "The rest is assumed, not measured:\n"
            f"  {minimum.researcher_turns} to {maximum.researcher_turns} requests for a "
            f"researcher's step, and {minimum.experimenter_turns} to "
            f"{maximum.experimenter_turns} for coding\n"
            f"  replies of {minimum.reply_tokens:,} to {maximum.reply_tokens:,} tokens, "
            f"at {forecast.TOKENS_PER_SECOND} a second\n"
            f"  {minimum.submission_tokens:,} to {maximum.submission_tokens:,} tokens added to "
            "later requests by each submission\n"
            "  no discount for cached input"
        )


def _format_usage_estimate(
    config: Config, low: forecast.Forecast, high: forecast.Forecast
) -> Iterator[str]:
    yield f"  Requests: {low.requests:,} to {high.requests:,}"
    yield f"  Tokens:   {round(low.tokens, -3):,} to {round(high.tokens, -3):,}"
    if low.cost is None or high.cost is None:
        yield "  Cost:     unknown. Set model.price.input= and model.price.output="
    else:
        yield f"  Cost:     {format_cost(low.cost)} to {format_cost(high.cost)}"
    for key, estimate in (("max_tokens", high.tokens), ("max_cost", high.cost or 0)):
        if (cap := getattr(config, key)) is not None and estimate > cap:
            yield f"  {key}={cap} may stop it first. Raise the cap to resume."
