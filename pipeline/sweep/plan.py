"""A sweep's studies, and their names."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product
from pathlib import Path

from inforsi.pipeline.config.compose import configure
from inforsi.pipeline.config.overrides import format_overrides, parse_text
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import Config, validate_config
from inforsi.pipeline.sweep.axes import MAX_STUDIES, SweepRequest

MAX_VALUE_LENGTH = 24
MAX_NAME_LENGTH = 120
# File systems count bytes, and the name is also the stem of files in the sweep's directory.
MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class PlannedStudy:
    config: Config
    values: dict[str, str]
    """The swept keys, with this study's values."""

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def directory(self) -> Path:
        return Path(self.config.root).expanduser() / self.name


def plan_studies(request: SweepRequest) -> list[PlannedStudy]:
    """Validate every config before any study starts."""
    axes = dict(sorted(request.axes.items(), key=lambda axis: (axis[0] == "seed", axis[0])))
    if math.prod(map(len, axes.values())) > MAX_STUDIES:
        raise Stopped(f"A sweep has at most {MAX_STUDIES} studies. Split this one.")
    studies = []
    for values in product(*axes.values()):
        overrides = dict(zip(axes, values, strict=True))
        config = configure(*format_overrides(request.fixed_overrides | overrides))
        labels = {key: parse_text(value) or "null" for key, value in overrides.items()}
        updates = {"name": build_study_name(config.name, labels), "typed": config.typed}
        studies.append(PlannedStudy(validate_config(config.model_dump() | updates), labels))
    for name, count in Counter(study.name.casefold() for study in studies).items():
        if count > 1:
            raise Stopped(f"{count} studies would be named {name}. Give each value once.")
    if len({study.directory.parent for study in studies}) > 1:
        raise Stopped("These studies have different roots. Give the sweep one root=.")
    return studies


def build_study_name(base_name: str, values: dict[str, str]) -> str:
    """Use no other study's values, so that a sweep resumes after values are added or removed."""
    parts = [base_name]
    for key, value in values.items():
        is_in_base_name = {
            "name": True,
            "study": base_name.startswith(f"{value}-"),
            "task": base_name.startswith(f"{value}-"),
            "model": base_name.endswith(f"-{value}"),
        }
        if not is_in_base_name.get(key):
            parts += [_sanitize_text(key, MAX_NAME_LENGTH), _sanitize_text(value, MAX_VALUE_LENGTH)]
    return _truncate_name("-".join(parts))


def get_sweep_directory(studies: Sequence[PlannedStudy]) -> Path:
    """Return a distinct path for each set of studies, so that sweeps keep separate reports."""
    keys = "-".join(_sanitize_text(key, MAX_NAME_LENGTH) for key in studies[0].values)
    names = "/".join(sorted(study.name for study in studies))
    name = "-".join(filter(None, ("sweep", keys, _compute_hash(names))))
    return studies[0].directory.with_name(_truncate_name(name))


def _sanitize_text(text: str, max_length: int) -> str:
    # Use lower case, as some file systems are case-insensitive.
    sanitized = re.sub(r"[^\w.-]+", "_", text.lower())[-max_length:]
    return text if sanitized == text else f"{sanitized.strip('_.')}-{_compute_hash(text)}"


def _truncate_name(name: str) -> str:
    if len(name) <= MAX_NAME_LENGTH and len(name.encode()) <= MAX_NAME_BYTES:
        return name
    return f"{name.encode()[:100].decode(errors='ignore')}-{_compute_hash(name)}"


def _compute_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:6]
