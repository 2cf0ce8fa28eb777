"""Validation of settings that a user provides."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import format_validation_error

Model = TypeVar("Model", bound=BaseModel)


def validate_settings(
    schema: type[Model], values: object, source: str, key_prefix: str = ""
) -> Model:
    """Return `values` as a `schema`, or raise Stopped naming `source` and each invalid key."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems = format_validation_error(error, key_prefix)
        raise Stopped(f"{source} is invalid. {problems}.") from None
