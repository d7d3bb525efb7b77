"""Derived rules, measured against chance and filtered by it."""

import numpy as np

from huodist._kernels.rules.rules import sides
from huodist.measures.evaluator import Evaluator
from huodist.measures.filters import Filters
from huodist.measures.sides import of_sides
from huodist.model.arrays import Floats
from huodist.model.frozen import Frozen
from huodist.model.patterns import Patterns
from huodist.runtime.runner import Runner


class AgainstChance(Frozen, eq=False):
    """For rules as `kernels/rules/rules.pyx` encodes them. It carries the transactions."""

    evaluator: Evaluator
    filters: Filters

    def measure(self, rules: Patterns, runner: Runner) -> dict[str, Floats]:
        return of_sides(self.evaluator, *sides(rules.offsets, rules.items), rules.support, runner)

    def passing(self, rules: Patterns, runner: Runner) -> Patterns:
        return rules.take(np.flatnonzero(self.filters.passing_in(self.measure(rules, runner))))
