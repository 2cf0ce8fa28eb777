"""`doit eval_round_zero`: audit the research quality of round zero."""

from collections.abc import Iterator
from typing import Any

import inforsi


def build_targets(overrides: list[str]) -> Iterator[dict[str, Any]]:
    from inforsi.eval.round_zero.doit_targets import build_audit_targets

    with inforsi.exit_on_user_error():
        audit_targets = build_audit_targets(overrides)
    yield from audit_targets
