"""The base class and the registry of decision rules."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic

from inforsi.ledger.records import Decision, Output
from inforsi.ledger.submissions import FrozenModel

RULES: dict[tuple[str, int], type["Rule[Any]"]] = {}


class Rule(FrozenModel, Generic[Output]):
    """The fields are all the inputs. Increment `version` when `compute_output` changes."""

    name: ClassVar[str]
    version: ClassVar[int]
    record: ClassVar[type[Decision[Any]]]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        if "name" in vars(cls):
            RULES[cls.name, cls.version] = cls

    @abstractmethod
    def compute_output(self, seed: int | None) -> Output: ...

    def build_record(self, key: str, round: int, seed: int | None = None) -> Decision[Output]:
        return self.record(
            key=key,
            round=round,
            rule=self.name,
            rule_version=self.version,
            seed=seed,
            inputs=self.model_dump(mode="json"),
            output=self.compute_output(seed),
        )
