"""Assign a distinct entry to each researcher at the end of round zero."""

from inforsi.ledger.records import Assigned, Assignment
from inforsi.pipeline.workflow.rules.rule import Rule

Matching = dict[str, int]


class AssignmentRule(Rule[Assigned]):
    """Minimize the total rank. Among ties, the earlier researcher gets the better rank."""

    name = "assignEntries"
    version = 1
    record = Assignment

    entries: tuple[str, ...]
    choices: dict[str, tuple[str, ...]]

    def compute_output(self, seed: int | None) -> Assigned:
        researchers = list(self.choices)
        # With n researchers, one of the first n choices is always free, so ignore the rest.
        preferences = [self.choices[researcher][: len(researchers)] for researcher in researchers]
        costs = _compute_costs(preferences)
        matching: Matching = {}
        for index in range(len(preferences)):
            matching = _augment_matching(index, matching, costs)
        assigned = {index: entry for entry, index in matching.items()}
        return Assigned(
            entries={name: assigned[index] for index, name in enumerate(researchers)},
            ranks={
                name: preferences[i].index(assigned[i]) + 1 for i, name in enumerate(researchers)
            },
        )


def _compute_costs(preferences: list[tuple[str, ...]]) -> list[dict[str, int]]:
    """Return integer costs whose sums order assignments by total rank, then lexicographically."""
    count = len(preferences)
    return [
        {
            entry: rank * (count**count + count ** (count - 1 - i))
            for rank, entry in enumerate(choices)
        }
        for i, choices in enumerate(preferences)
    ]


def _augment_matching(researcher: int, matching: Matching, costs: list[dict[str, int]]) -> Matching:
    """Add `researcher` along the minimum-cost augmenting path, so the matching stays optimal."""
    paths = {entry: (cost, {entry: researcher}) for entry, cost in costs[researcher].items()}
    for _ in matching:
        for entry, (cost, moves) in list(paths.items()):
            if (assignee := matching.get(entry)) is None:
                continue
            for other_entry, other_cost in costs[assignee].items():
                total = cost - costs[assignee][entry] + other_cost
                if other_entry not in paths or total < paths[other_entry][0]:
                    paths[other_entry] = total, moves | {other_entry: assignee}
    augmenting_paths = (path for entry, path in paths.items() if entry not in matching)
    return matching | min(augmenting_paths, key=lambda path: path[0])[1]
