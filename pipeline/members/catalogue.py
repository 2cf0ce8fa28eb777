"""The catalogue team: fixed policies over a task's catalogue of methods, with no model.

Its members use the same View and the same tools as a model. Their only information about outcomes
comes from this study's runs.
"""

import json
from typing import Any

from inforsi.ledger.records import Phase
from inforsi.ledger.submissions import Proposal
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import format_gain
from inforsi.pipeline.members import tools
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.method_statistics import MethodStatistics
from inforsi.pipeline.state.protocol_results import ProtocolResult
from inforsi.solvers.catalogue import Catalogue

Arguments = dict[str, Any]
MAX_ENTRY_COUNT = 3


class CatalogueMember:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def run_call(self, call: Call) -> str | None:
        policy = {
            Phase.DRAFT: self._build_draft,
            Phase.DISCUSSION: self._build_discussion,
            Phase.CLAIM: self._build_claim,
            Phase.PROPOSE: self._build_proposals,
            Phase.REVIEW: self._build_reviews,
            Phase.IMPLEMENT: self._implement_protocol,
            Phase.ANALYSE: self._build_analysis,
        }.get(call.step.phase)
        tool = tools.get_submit_tool(call.step.phase)
        arguments = policy(call) if policy else None
        if arguments is None:
            tool, arguments = "give_up", {"reason": "The catalogue has only one way to write this."}
        answer = tools.call_tool(call, tool, json.dumps(arguments))
        return answer.text if answer.refused else None

    def _get_partition(self, call: Call, items: list[Any]) -> list[Any]:
        """Return this researcher's round-robin partition of `items`."""
        config = call.team.config
        return items[config.team.index(call.step.member) :: config.researchers]

    def _build_draft(self, call: Call) -> Arguments:
        families = list(self.catalogue.families)
        assigned_families = (
            self._get_partition(call, families)
            or self._get_partition(call, families * call.team.config.researchers)[:1]
        )
        return {
            "entries": [
                {"name": family.name, "body": family.body}
                for family in assigned_families[:MAX_ENTRY_COUNT]
            ]
        }

    def _build_discussion(self, call: Call) -> Arguments:
        entry_names = {entry.name for entry in call.view.valid_entries}
        missing_families = [
            family for family in self.catalogue.families if family.name not in entry_names
        ]
        added_families = self._get_partition(call, missing_families)[:MAX_ENTRY_COUNT]
        return {
            "body": f"{len(entry_names)} of {len(self.catalogue.families)} families have an entry.",
            "entries": [{"name": family.name, "body": family.body} for family in added_families],
        }

    def _build_claim(self, call: Call) -> Arguments:
        entries = sorted(
            call.view.valid_entries, key=lambda entry: entry.author != call.step.member
        )
        return {"choices": [entry.id for entry in entries]}

    def _build_proposals(self, call: Call) -> Arguments:
        view, statistics = call.view, MethodStatistics(self.catalogue, call)
        entry_assignments = view.get_entry_assignments(call.step.round)
        family_names = {entry.id: entry.name for entry in view.valid_entries}
        entry_id, move = entry_assignments[call.step.member], None
        if not statistics.has_available_method(family_names[entry_id]):
            unclaimed_ids = [
                id
                for id in family_names
                if id not in entry_assignments.values()
                and statistics.has_available_method(family_names[id])
            ]
            if unclaimed_ids:
                entry_id, move = (
                    unclaimed_ids[0],
                    {"entry": unclaimed_ids[0], "reason": "My family has nothing untried."},
                )
        methods = statistics.select_methods(family_names[entry_id], call.team.config.factor_limit)
        if not methods:
            return {"proposals": [], "move": move, "remark": "No method is left to try."}
        low, high = statistics.predict_score_range()
        proposal = {
            "title": " + ".join(method.name for method in methods),
            "hypothesis": "These known methods, which the baseline lacks, improve its score.",
            "mechanism": " ".join(method.mechanism for method in methods),
            "factors": [
                {"name": method.name, "change": method.mechanism, "when_off": method.when_off}
                for method in methods
            ],
            "predicted_low": low,
            "predicted_high": high,
            "compute": "A counted amount of work, well within the limit, so that a seed repeats.",
        }
        return {"proposals": [proposal], "move": move}

    def _build_reviews(self, call: Call) -> Arguments:
        statistics = MethodStatistics(self.catalogue, call)
        items = call.view.get_round(call.step.round).items
        methods = {
            item.id: {factor.name for factor in item.content.factors}
            for item in items
            if isinstance(item.content, Proposal)
        }
        reviews = []
        for item in call.view.items_to_review:
            item_methods = methods[item.id]
            duplicate_ids = (
                id
                for id, other_methods in methods.items()
                if other_methods == item_methods and id != item.id
            )
            reviews.append(
                {
                    "id": item.id,
                    "score": max(
                        1, min(10, 4 + sum(map(statistics.compute_priority, item_methods)))
                    ),
                    "criticism": " ".join(
                        f"{name}: {statistics.get_classification(name)}."
                        for name in sorted(item_methods)
                    ),
                    "duplicate_of": next(duplicate_ids, None),
                }
            )
        return {"reviews": reviews}

    def _implement_protocol(self, call: Call) -> Arguments:
        protocol, task_config = call.view.protocol, call.team.task.config
        assert protocol
        factors = dict(
            zip(ids.get_factor_ids(protocol.proposal), protocol.proposal.factors, strict=True)
        )
        baseline = call.team.versions.get_files(call.view.baseline.key)

        def write_program(factor_ids: list[str]) -> None:
            methods = {factors[id].name: id for id in factor_ids}
            program = self.catalogue.assemble_program(baseline, methods, task_config.settings)
            for path in baseline.keys() & call.workspace.files.keys() - program.keys():
                tools.call_tool(call, "delete_file", json.dumps({"path": path}))
            for path, content in program.items():
                if call.workspace.files.get(path) != content:
                    arguments = {"path": path, "content": content.decode()}
                    tools.call_tool(call, "write_file", json.dumps(arguments))

        for count, id in enumerate(factors, 1):
            write_program(list(factors)[:count])
            tools.call_tool(call, "commit", json.dumps({"part": id}))
        # The methods are adjacent lines of one list, so reverting a commit usually conflicts.
        for id in ids.get_cell_factor_ids(protocol.proposal):
            tools.call_tool(call, "checkout", json.dumps({"cell": id}))
            write_program([other for other in factors if other != id])
        method_names = ", ".join(factor.name for factor in factors.values())
        return {
            "summary": f"Assembled from the catalogue, adding {method_names}.",
            "locations": [
                {"id": id, "file": task_config.entry, "where": "the list of methods"}
                for id in factors
            ],
        }

    def _build_analysis(self, call: Call) -> Arguments:
        results = call.view.get_round(call.step.round).protocol_results
        member_results = [
            result
            for result in results
            if result.protocol.author == call.step.member and result.result
        ]
        return {"findings": [_build_finding(result) for result in member_results[:4]]}


def _build_finding(protocol_result: ProtocolResult) -> Arguments:
    assert protocol_result.result
    gain = protocol_result.gain
    outcome = protocol_result.result.outcome if gain is None else f"gain {format_gain(gain)}"
    measured_effects = [effect for effect in protocol_result.effects if effect.effect is not None]
    effects = "".join(
        f" {effect.factor.name}: {effect.classification} ({format_gain(effect.effect)})."
        for effect in measured_effects
    )
    return {
        "statement": f"{protocol_result.protocol.proposal.title}: {outcome}.{effects}",
        "runs": [
            protocol_result.result.run,
            *(effect.cell.run for effect in measured_effects if effect.cell),
        ],
    }
