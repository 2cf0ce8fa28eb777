"""Per-method statistics that a catalogue researcher derives from this study's runs."""

from inforsi.pipeline.members.call import Call
from inforsi.pipeline.state.lineage import get_objective
from inforsi.solvers.catalogue import Catalogue, Method

_PRIORITIES = {"helps": 2, "untried": 1, "no effect": 0, "hurts": -1}


class MethodStatistics:
    def __init__(self, catalogue: Catalogue, call: Call) -> None:
        view, self._call = call.view, call
        self._methods = {method.name: method for method in catalogue.methods}
        self._baseline_methods = catalogue.get_methods(
            call.team.versions.get_files(view.baseline.key)
        )
        self._classifications: dict[str, str] = {}
        self._tried_methods: set[str] = set()
        """Methods that were tried on the current baseline, and therefore did not improve it."""
        for round in map(view.get_round, range(1, call.step.round)):
            for protocol_result in round.protocol_results:
                for effect in protocol_result.effects:
                    if effect.classification in _PRIORITIES:
                        self._classifications[effect.factor.name] = effect.classification
                    if protocol_result.baseline.key == view.baseline.key:
                        self._tried_methods.add(effect.factor.name)

    def get_classification(self, name: str) -> str:
        return self._classifications.get(name, "untried")

    def compute_priority(self, name: str) -> int:
        """Return a priority that is higher if the method has helped or is a dependency."""
        is_dependency = any(name in method.requires for method in self._methods.values())
        return _PRIORITIES[self.get_classification(name)] + is_dependency

    def _list_available_methods(self) -> list[Method]:
        excluded_names = self._baseline_methods | self._tried_methods
        available_methods = (
            method for method in self._methods.values() if method.name not in excluded_names
        )
        return sorted(available_methods, key=lambda method: -self.compute_priority(method.name))

    def has_available_method(self, family: str) -> bool:
        return any(method.family == family for method in self._list_available_methods())

    def select_methods(self, family: str, limit: int) -> list[Method]:
        """Return up to `limit` methods, dependencies included: `family` first, then by priority."""
        selected_methods: dict[str, Method] = {}
        for method in sorted(
            self._list_available_methods(), key=lambda method: method.family != family
        ):
            required_names = [
                name
                for name in (*method.requires, method.name)
                if name not in self._baseline_methods
            ]
            if len({*selected_methods, *required_names}) <= limit:
                selected_methods |= {name: self._methods[name] for name in required_names}
        return list(selected_methods.values())

    def predict_score_range(self) -> tuple[float, float]:
        """Return the range from the baseline to the task's record, the only bounds available."""
        team, score = self._call.team, self._call.view.baseline.score or 0
        best_known_score = team.task.config.record
        margin = get_objective(team.history).compute_gain(team.task.config.min_gain, 0)
        low, high = sorted(
            (score, (score if best_known_score is None else best_known_score) + margin)
        )
        return low, high
