"""Parsing of the key=value overrides of a check that takes no study config."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator

import inforsi

Model = TypeVar("Model", bound=BaseModel)
Item = TypeVar("Item")
CommaSeparated = Annotated[list[Item], BeforeValidator(lambda text: text.split(","))]


def parse_overrides(schema: type[Model], overrides: Iterable[str]) -> Model:
    values = dict(override.partition("=")[::2] for override in overrides)
    try:
        return inforsi.validate_settings(schema, values, "The config")
    except inforsi.Stopped as error:
        raise inforsi.Stopped(f"{error} The keys are {', '.join(schema.model_fields)}.") from None
