"""Estimate a study's time, tokens and cost from its config and assumed model usage."""

from dataclasses import dataclass
from math import ceil

from inforsi.pipeline.core.settings import EXPERIMENTER, Config
from inforsi.pipeline.members.conversation import CONTEXT_FRACTION
from inforsi.pipeline.providers import get_price

TOKENS_PER_SECOND = 50


@dataclass(frozen=True)
class UsageProfile:
    researcher_turns: int
    experimenter_turns: int
    reply_tokens: int
    """Includes reasoning tokens."""
    submission_tokens: int
    """The tokens that each submission adds to every later request."""


MIN_USAGE = UsageProfile(
    researcher_turns=1, experimenter_turns=2, reply_tokens=1000, submission_tokens=400
)
MAX_USAGE = UsageProfile(
    researcher_turns=3, experimenter_turns=10, reply_tokens=4000, submission_tokens=1200
)


@dataclass
class Forecast:
    rounds: int
    runs: int
    seconds: float
    requests: int = 0
    tokens: int = 0
    cost: float | None = 0
    """None if a member's price is unknown."""


def estimate_minimum(config: Config, initial_tokens: int, baseline_seconds: float) -> Forecast:
    """Assume `MIN_USAGE`, full ablations, and `baseline_seconds` for each run."""
    remaining, evidence, rounds = config.runs - 1, int(config.runs * config.evidence_share), 0
    cells = config.factor_limit if config.factor_limit > 1 else 0
    # Iterate only until the evidence budget is spent; all later rounds are identical.
    while remaining > 0 and (spent := min(evidence, cells + 1)):
        remaining, evidence, rounds = (
            remaining - _get_batch_size(config) - spent,
            evidence - spent,
            rounds + 1,
        )
    rounds += ceil(max(remaining, 0) / _get_batch_size(config))
    runs = config.runs + 2 * config.confirm_runs
    forecast = Forecast(rounds, runs, runs * baseline_seconds)
    return _add_model_usage(forecast, config, MIN_USAGE, initial_tokens)


def estimate_maximum(config: Config, initial_tokens: int, limit_seconds: float) -> Forecast:
    """Assume `MAX_USAGE`, no evidence runs, and `limit_seconds` for each run."""
    runs = config.runs + 2 * config.confirm_runs + config.factor_limit * bool(config.confirm_runs)
    forecast = Forecast(
        ceil((config.runs - 1) / _get_batch_size(config)), runs, runs * limit_seconds
    )
    return _add_model_usage(forecast, config, MAX_USAGE, initial_tokens)


def _get_batch_size(config: Config) -> int:
    return min(config.batch_limit, config.researchers * config.proposal_limit)


def _list_stage_members(config: Config, rounds: int) -> list[tuple[str, ...]]:
    """Return the members that run concurrently in each stage."""
    team, has_peers = config.team[:-1], config.researchers > 1
    round_zero = [team] * (2 + config.discussions * has_peers)
    round = [team] * (1 + has_peers) + [(EXPERIMENTER,) * _get_batch_size(config), team]
    return round_zero + round * rounds if rounds else []


def _add_model_usage(
    forecast: Forecast, config: Config, profile: UsageProfile, material_tokens: int
) -> Forecast:
    if not config.uses_models:
        return forecast
    models = {member: config.get_model_settings(member) for member in config.team}
    prices = {member: get_price(model) for member, model in models.items()}
    for members in _list_stage_members(config, forecast.rounds):
        turns = profile.experimenter_turns if EXPERIMENTER in members else profile.researcher_turns
        turns = min(turns, config.turn_limit)
        output_tokens = turns * profile.reply_tokens
        for member in members:
            max_tokens, price = (
                int(models[member].context_tokens * CONTEXT_FRACTION),
                prices[member],
            )
            input_tokens = sum(
                min(material_tokens + turn * profile.reply_tokens, max_tokens)
                for turn in range(turns)
            )
            forecast.requests += turns
            forecast.tokens += input_tokens + output_tokens
            if forecast.cost is not None and price:
                forecast.cost += (
                    input_tokens * (price.input or 0) + output_tokens * (price.output or 0)
                ) / 1e6
            else:
                forecast.cost = None
        forecast.seconds += (
            ceil(len(members) / config.concurrency) * output_tokens / TOKENS_PER_SECOND
        )
        material_tokens += len(members) * profile.submission_tokens
    return forecast
