"""The schema of a study's configuration. Default values are defined only in conf/."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from inforsi.pipeline.core.errors import Stopped

EXPERIMENTER = "experimenter"
CAP_KEYS = ("max_cost", "max_tokens", "runs")

PositiveCount = Annotated[int, Field(ge=1, strict=True)]


def get_researcher_ids(count: int) -> tuple[str, ...]:
    return tuple(f"researcher-{number}" for number in range(1, count + 1))


def format_validation_error(error: ValidationError, prefix: str = "") -> str:
    """Name each invalid key. Omit its value, which may be an API key pasted by mistake."""
    messages = []
    for detail in error.errors():
        key = prefix + ".".join(map(str, detail["loc"]))
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            message = "unknown key"
        messages.append(f"{key}: {message}" if key else message)
    return "; ".join(messages)


class SettingsModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Price(SettingsModel):
    """US dollars per million tokens. A null value defaults to the price list's."""

    input: float | None = Field(ge=0)
    cached_input: float | None = Field(ge=0)
    output: float | None = Field(ge=0)


class ModelSettings(SettingsModel):
    preset: str
    name: str | None
    """Null for the catalogue team."""
    base_url: str | None
    api_key_env: str | None = Field(pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that contains the API key."""
    request: dict[str, JsonValue]
    """Sent unchanged in each request's body. No other optional field is ever sent."""
    context_tokens: PositiveCount
    timeout: float = Field(gt=0)
    retries: int = Field(ge=0)
    price: Price


class SandboxSettings(SettingsModel):
    kind: Literal["local", "docker"]
    base_image: str | None
    build_network: str | None


class Config(SettingsModel):
    study: str | None
    task: str
    task_settings: dict[str, JsonValue]
    name: str = Field(pattern=r"^[^/\\\x00-\x1f]+$", max_length=120)
    root: str
    seed: int | None = Field(ge=0, lt=2**63)
    start_from: str | None
    until: str | None
    target: float | None
    advice: str | None = Field(max_length=8000)
    language: str
    dev_entry: bool
    toolbox: bool

    researchers: PositiveCount = Field(le=16)
    discussions: int = Field(ge=1, le=2)
    runs: PositiveCount
    batch_limit: PositiveCount = Field(le=26)
    proposal_limit: PositiveCount
    factor_limit: PositiveCount
    confirm_runs: int = Field(ge=0)
    evidence_share: float = Field(ge=0, le=1)
    turn_limit: PositiveCount
    check_limit: PositiveCount
    max_tokens: int | None = Field(ge=1)
    max_cost: float | None = Field(gt=0)
    concurrency: PositiveCount

    model: ModelSettings
    members: dict[str, dict[str, JsonValue]]
    """For each member, the settings that differ from `model`."""
    sandbox: SandboxSettings

    typed: frozenset[str] = Field(default=frozenset(), exclude=True)
    """The keys overridden on this invocation. Only these can amend an existing study."""
    overridden_caps: dict[str, int | float | None] = {}
    """For each cap in `typed`, its value in the config files. Derived, and not a setting."""

    @property
    def team(self) -> tuple[str, ...]:
        return (*get_researcher_ids(self.researchers), EXPERIMENTER)

    @property
    def uses_models(self) -> bool:
        return self.model.name is not None

    def get_model_settings(self, member: str) -> ModelSettings:
        if member not in self.members:
            return self.model
        settings = self.model.model_dump()
        for key, value in self.members[member].items():
            is_merged = key == "price" and isinstance(value, dict)
            settings[key] = settings[key] | value if is_merged else value
        return ModelSettings.model_validate(settings)

    @field_validator("until")
    @classmethod
    def _validate_until(cls, until: str | None) -> str | None:
        if until is not None and not re.fullmatch(r"baseline|round_zero|round_[1-9][0-9]*", until):
            raise ValueError("expected baseline, round_zero, or a later round such as round_2")
        return until

    @model_validator(mode="after")
    def _validate_members(self) -> Self:
        for member in self.members:
            if member not in self.team:
                raise ValueError(f"members.{member}: the team is {', '.join(self.team)}")
            try:
                model = self.get_model_settings(member)
            except ValidationError as error:
                raise ValueError(format_validation_error(error, f"members.{member}.")) from None
            if (model.name is not None) != self.uses_models:
                raise ValueError(
                    f"members.{member}: a team is all models or all catalogue, so set model= too"
                )
        return self


def validate_config(values: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise Stopped(f"The config is invalid. {format_validation_error(error)}.") from None
