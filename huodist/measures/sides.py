"""The measures of rules, from their two sides."""

import numpy as np

from huodist.measures.chance import Runs, expected_of_rules, p_values
from huodist.measures.scanner import Scanner
from huodist.model.arrays import Counts, Floats
from huodist.runtime.runner import Runner


def of_supports(both: Counts, left: Counts, right: Counts, total: int | Counts) -> dict[str, np.ndarray]:
    """The textbook's measures, or NaN. Each is a ratio of whole numbers, so that it is rounded once."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "support": both,
            "confidence": both / left,
            "lift": both * total / (left * right),
            "leverage": (both * total - left * right) / total**2,
            "conviction": np.where(
                (both == left) & (left > 0), np.inf, left * (total - right) / (total * (left - both))
            ),
        }


def of_sides(
    scanner: Scanner, antecedents: Runs, consequents: Runs, support: Counts, runner: Runner
) -> dict[str, Floats]:
    """The columns `adjusted_lift` and `p_value` of the rules with these sides, as runs of item codes, or NaN."""
    expected = expected_of_rules(scanner, antecedents, consequents, runner)
    lengths, items = np.diff(antecedents[0]) + np.diff(consequents[0]), scanner.item_counts(runner)
    members = scanner.scope.members.of_runs(*antecedents)
    return {"adjusted_lift": support / expected, "p_value": p_values(support, expected, lengths, items, members, True)}
