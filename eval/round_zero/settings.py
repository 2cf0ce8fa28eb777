"""The audit's settings: key=value overrides applied to the defaults in conf/audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

import inforsi


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class JevSettings(StrictModel):
    name: str = Field(min_length=1)
    base_url: str | None = Field(pattern=r"^https?://[!-~]+$")
    api_key_env: str = Field(pattern=r"^[A-Z_][A-Z0-9_]*$")
    timeout: float = Field(gt=0)
    retries: int = Field(ge=0)


class AuditSettings(StrictModel):
    study: str
    audits: int = Field(ge=1, le=100)
    judge: str
    request_characters: int = Field(ge=1)
    jev: JevSettings


@dataclass(frozen=True)
class AuditOptions:
    settings: AuditSettings
    judge_overrides: dict[str, str]
    """The `judge.…` keys, without that prefix."""
    is_judge_explicit: bool
    study_overrides: list[str]


def load_audit_config(name: str) -> Any:
    return yaml.safe_load((files("inforsi.conf") / "audit" / f"{name}.yaml").read_bytes())


def parse_audit_options(overrides: Sequence[str]) -> AuditOptions:
    audit_overrides, judge_overrides, study_overrides = {}, {}, []
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        if key.startswith("judge."):
            judge_overrides[key.removeprefix("judge.")] = value
        elif key in AuditSettings.model_fields.keys() - {"study", "jev"}:
            audit_overrides[key] = value
        else:
            study_overrides.append(override)
    settings = inforsi.validate_settings(
        AuditSettings, load_audit_config("settings") | audit_overrides, "The audit's config"
    )
    return AuditOptions(
        settings,
        judge_overrides,
        bool(judge_overrides or "judge" in audit_overrides),
        study_overrides,
    )
