"""Mining the edited transactions, to prove the promise and to measure the side effects.

It shares nothing with the code that chose the edits but the search.
"""

from contextlib import suppress

import numpy as np

from huodist.association.derivation import Derivation, count_rules
from huodist.association.lattice import Lattice
from huodist.association.request import RuleQuestion
from huodist.database.editing import same_but_for
from huodist.database.transactions import Transactions
from huodist.errors import RunError, TooManyPatterns
from huodist.hiding.promise import Promise
from huodist.model.frozen import Frozen
from huodist.runtime.runner import Runner

MOST_COUNTED = 100_000_000  # rules


class Effects(Frozen):
    hidden_rules: int | None  # None if they are too many to count
    itemsets: int  # frequent in the input, with a sensitive item
    lost_itemsets: int
    new_itemsets: int


def audit(original: Transactions, before: Lattice, edited: Transactions, promise: Promise, runner: Runner) -> Effects:
    """Raise an error unless the promise holds, and nothing else has changed."""
    rows, new_rows = original.whole(), edited.whole()
    _require(len(rows) == len(new_rows) and (new_rows.lengths > 0)[rows.lengths > 0].all(), "a transaction is gone")
    _require(same_but_for(before.flags(promise.sensitive) > 0, rows, new_rows), "another item has changed")
    after = promise.lattice(edited, runner)
    _require(_sensitive_rules(after, promise, 0, runner) == 0, "a sensitive rule is left")

    was, now = before.holding_any(promise.sensitive), after.holding_any(promise.sensitive)
    earlier = before.rows_of((after.itemsets.offsets, after.itemsets.items))
    same = (earlier >= 0) & (before.itemsets.support[earlier] == after.itemsets.support)
    _require(same[~now].all() and np.sum(~now) == np.sum(~was), "another rule has changed")
    kept = int(np.sum(earlier[now] >= 0))
    hidden = _sensitive_rules(before, promise, MOST_COUNTED, runner)
    return Effects(hidden, int(was.sum()), int(was.sum()) - kept, int(now.sum()) - kept)


def _sensitive_rules(lattice: Lattice, promise: Promise, limit: int, runner: Runner) -> int | None:
    rows = np.flatnonzero(lattice.holding_any(promise.sensitive))
    question = RuleQuestion(promise.itemsets(), promise.min_confidence)
    with suppress(TooManyPatterns):
        return count_rules(Derivation.of(lattice, rows, question), limit, runner)
    return None


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise RunError(
            f"The edited transactions failed their check, as {fault}, so nothing was written. "
            "This is a fault in huodist: please report it."
        )
