"""`hide`: editing transactions so that sensitive rules can't be mined from them."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from huodist._kernels.analyses import lattice as kernel
from huodist._kernels.analyses.hiding import Editor, least_supports
from huodist._kernels.database.summing import count_items
from huodist.analyses.rules.derivation import Derivation, Lattice, count_rules, lattices
from huodist.analyses.rules.request import Ratio, RuleQuestion, RuleRequest
from huodist.database.lookup import Items, as_texts, find_items
from huodist.database.partition import Partition
from huodist.database.segments import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError, RunError, TooManyPatterns
from huodist.model.about import Origin
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number
from huodist.model.options import check
from huodist.model.patterns import Question
from huodist.model.text import abridged, counted, shortened
from huodist.runtime.runner import Runner, Stop

# ----------------------------------------------------------------------------------------------------------------------
# Changing which transactions hold an item, for `hide`. The transactions are one partition in memory.


def holds(partition: Partition, item: int) -> Flags:
    return partition.per_transaction(np.logical_or, partition.items == item)


def values_of(partition: Partition, item: int) -> Floats:
    """The item's value in each transaction that holds it."""
    return partition.values[partition.items == item]


def with_holders(partition: Partition, item: int, removed: Counts, added: Counts, values: Floats) -> Partition:
    """Remove the item from the `removed` transactions, and add it with these values to `added`. Both ascend."""
    places = partition.offsets[:-1] + partition.per_transaction(np.add, partition.items < item)
    gaps, lengths = places[added] - np.searchsorted(removed, added), partition.lengths
    lengths[removed] -= 1
    lengths[added] += 1
    return replace(
        partition,
        offsets=offsets_of(lengths),
        items=np.insert(np.delete(partition.items, places[removed]), gaps, item),
        values=np.insert(np.delete(partition.values, places[removed]), gaps, values),
    )


def secret_of(partition: Partition, salt: str) -> bytes:
    """A hash that only someone who has these very transactions can work out."""
    secret = hashlib.sha256(salt.encode())
    for array in (partition.offsets, partition.items, partition.values):
        secret.update(np.ascontiguousarray(array).data)
    return secret.digest()


def same_but_for(items: Flags, first: Partition, second: Partition) -> bool:
    """Whether two partitions have the same transactions, apart from the flagged items."""

    def others(partition: Partition) -> list[np.ndarray]:
        kept = ~items[partition.items]
        return [partition.items[kept], partition.values[kept], partition.per_transaction(np.add, kept)]

    return all(map(np.array_equal, others(first), others(second)))


def without_traces(data: Transactions) -> Transactions:
    """The transactions as if read from a file: without any item or decimal place that only deleted lines had."""
    rows, decimals = data.whole(), data.decimals
    used = count_items(rows.items, len(data.item_ids)) > 0
    rows = replace(rows, items=(np.cumsum(used, dtype=np.int32) - 1)[rows.items])
    while decimals and not any(_has_last_digit(part) for part in (rows.values, rows.unlisted)):
        unlisted = None if rows.unlisted is None else rows.unlisted / 10
        rows, decimals = replace(rows, values=rows.values / 10, unlisted=unlisted), decimals - 1
    origin = Origin(data.origin.sources, has_values=data.origin.has_values, unnamed_values=data.origin.unnamed_values)
    return replace(data, partitions=(rows,), decimals=decimals, items=data.items.keep(used), origin=origin)


def with_numbered_customers(data: Transactions) -> Transactions:
    """Replace the customers' ids with numbers.

    A transaction id of several columns often includes the customer's id, so such ids become numbers too.
    """
    rows = data.whole()
    if pa.types.is_struct(rows.ids.type):
        rows = replace(rows, ids=to_arrow(np.arange(1, len(rows) + 1)))
    numbers = None if data.customer_ids is None else to_arrow(np.arange(1, len(data.customer_ids) + 1, dtype=np.int32))
    return replace(data, partitions=(rows,)).with_ids("customer", numbers)


def _has_last_digit(units: np.ndarray | None) -> bool:
    return units is not None and bool((units.astype(np.int64) % 10).any())


# ----------------------------------------------------------------------------------------------------------------------
# What a user asks of `hide`, checked before any data is read, and then put in the data's terms.


class Promise(Frozen):
    """What `hide` guarantees: no rule with one of the sensitive items reaches both thresholds."""

    sensitive: tuple[int, ...]
    min_support: int
    min_confidence: Ratio
    max_patterns: int | None

    def itemsets(self, without: tuple[int, ...] = ()) -> Question:
        return Question(by="support", min_support=self.min_support, exclude=without)

    def lattice(self, data: Transactions, runner: Runner, without: tuple[int, ...] = ()) -> Lattice:
        """The lattice of the frequent itemsets that have none of the items in `without`."""
        scope, fix = Scope.of(data), "Raise --min-support."
        return next(lattices(scope, self.itemsets(without), self.max_patterns, fix, runner))[0]


class HideRequest(Frozen):
    sensitive: tuple[str, ...]
    rules: RuleRequest
    seed: int

    @staticmethod
    def of(
        sensitive: Items,
        min_support: Number | None,
        min_confidence: Number | None,
        method: str,
        seed: Number,
        max_patterns: Number | None,
    ) -> "HideRequest":
        """The arguments are those of `huodist.hide`."""
        if not (items := as_texts(sensitive)):
            raise InputError("--sensitive is missing. Give the id or the name of each item to hide.")
        check("method", method)
        rules = RuleRequest.of(min_support=min_support, min_confidence=min_confidence, max_patterns=max_patterns)
        return HideRequest(items, rules, check("seed", seed) or 0)

    def promise(self, data: Transactions) -> Promise:
        data.require_all_lines("hide")
        data.items.refuse_levels("hide")
        if data.segment_ids is not None:
            raise InputError(
                "hide doesn't take --per: a rule that is hidden in each segment can show in their union. "
                "Leave it out, or hide one segment at a time with --where."
            )
        return Promise(
            sensitive=find_items("--sensitive", self.sensitive, data, namesakes=True),
            min_support=self.rules.min_support.count_of(len(data)),
            min_confidence=Ratio.of(self.rules.min_confidence),
            max_patterns=self.rules.shared.max_patterns,
        )


# ----------------------------------------------------------------------------------------------------------------------
# Hiding one sensitive item: which transactions have it afterwards.

_WORK = 4_000_000  # for all the attempts together, counted in occurrences of itemsets in transactions
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS = 2, 16


class ItemsetTree(NamedTuple):
    """The itemsets as a tree, which lists those that a transaction holds."""

    singles: Codes  # by item: its row, or -1
    offsets: Counts  # by row: where its children are
    children: Codes
    items: Codes  # what each child adds


class Turn(Frozen, eq=False):
    """What the attempts to hide one item share. The lattice has the frequent itemsets of the items that are settled."""

    data: Partition
    held: Flags  # by transaction: whether it has the item to begin with
    lattice: Lattice
    rows: Counts  # all but the empty itemset, in an order that doesn't depend on the search's tasks
    subsets: Codes  # in step with the itemsets' items: the row without that item
    tree: ItemsetTree
    needed: Counts  # by an antecedent's support: the least support of a rule that reaches both thresholds
    moves: bool

    @staticmethod
    def of(
        data: Partition, held: Flags, lattice: Lattice, min_support: int, min_confidence: Ratio, moves: bool
    ) -> "Turn":
        subsets = kernel.subsets(lattice.arrays)
        needed = least_supports(len(data), min_support, min_confidence._asdict())
        rows = 1 + np.argsort(lattice.keys[1:])
        return Turn(data, held, lattice, rows, subsets, _tree(lattice, subsets), needed, moves)


def best_holders(stage: Turn, random: np.random.Generator, threads: Runner) -> Flags:
    """Flag the transactions that hold the item after the best of a few attempts.

    There are more attempts where they are cheap. The number of threads doesn't change the outcome.
    """
    work = int(stage.lattice.itemsets.support.sum()) + stage.data.entries
    count = min(max(_WORK // work, _FEWEST_ATTEMPTS), _MOST_ATTEMPTS)
    found: dict[int, Flags] = {}
    attempts = list(enumerate(random.spawn(count)))
    threads.run("hide", _attempt, stage, attempts, lambda task, holds: found.update({task[0]: holds}))
    return min((found[number] for number in range(count)), key=lambda holds: _cost(stage.held, holds))


def _attempt(stage: Turn, task: tuple[int, np.random.Generator], stop: Stop) -> Flags:
    number, random = task
    data, itemsets = stage.data, stage.lattice.itemsets
    baskets = random.permutation(len(data))
    holders = kernel.invert(data.offsets, data.items, baskets, len(stage.lattice.item_keys) - 1)
    given = (*stage.tree,), (data.offsets, data.items), holders, stage.held.view(np.uint8), stage.needed
    editor = Editor(stage.lattice.arrays, stage.subsets, *given, stage.moves, stop)
    # The longest itemsets are those of the representative rules, and their edits count for all the rules
    # that they cover. But mending the shortest first clears the way for additions. Either can be better.
    rows = random.permutation(stage.rows)
    rows = rows[np.argsort(itemsets.lengths[rows].astype(np.int8) * (1 if number % 2 else -1), kind="stable")]
    while editor.hide(rows, baskets):  # a removal can raise the confidence of a rule that was mended
        pass
    former, others = baskets[stage.held[baskets]], baskets[~stage.held[baskets]]
    while editor.place(former) or (stage.moves and editor.place(others)):
        pass
    return editor.holds


def _cost(before: Flags, after: Flags) -> tuple[int, int]:
    """The cost of an attempt: its edits, and then its deletions.

    A deletion loses support, so it counts as two edits.
    """
    edits, deletions = np.count_nonzero(before & ~after), np.count_nonzero(before) - np.count_nonzero(after)
    return int(edits + deletions), int(deletions)


def _tree(lattice: Lattice, subsets: Codes) -> ItemsetTree:
    """Build the tree.

    A child adds its most frequent item, so only the few itemsets of rare items have many children.
    """
    itemsets, lengths = lattice.itemsets, lattice.itemsets.lengths
    singles = np.full(len(lattice.item_keys), -1, np.int32)
    singles[itemsets.items[itemsets.offsets[:-1][lengths == 1]]] = np.flatnonzero(lengths == 1)
    ranks = np.argsort(np.argsort(itemsets.support[singles], kind="stable")).astype(np.int32)[itemsets.items]
    highest = np.maximum.reduceat(ranks, itemsets.offsets[1:-1])
    added = np.flatnonzero(ranks == np.repeat(highest, lengths[1:]))  # an entry of each row but the first
    rows = np.arange(len(added))
    offsets, children = kernel.invert(np.arange(len(added) + 1), subsets[added], rows, len(itemsets))
    return ItemsetTree(singles, offsets, children + 1, itemsets.items[added[children]])


# ----------------------------------------------------------------------------------------------------------------------
# Editing transactions until no rule with a sensitive item reaches the thresholds.
#
# The items take turns. An edit of one item changes only the rules that hold it, so its turn settles those that hold
# no later item, and the later turns leave them alone.


class Edits(Frozen, eq=False):
    """What happened to one item."""

    item: int
    support: int  # before the edits
    removed: Counts  # the transactions that lost it
    added: Counts  # those that gained it
    lost_value: float


def edit(
    data: Transactions, promise: Promise, moves: bool, seed: int, runner: Runner
) -> tuple[Transactions, list[Edits]]:
    """The edited transactions, with the same item codes, and the edits of each sensitive item."""
    random, supports = _random(data.whole(), seed), data.supports(runner)
    order = sorted(promise.sensitive, key=lambda item: supports[item])
    edits = []
    for turn, item in enumerate(order):
        rows = data.whole()
        holders = held = holds(rows, item)
        if supports[item] >= promise.min_support:
            lattice = promise.lattice(data, runner, without=tuple(order[turn:]))
            stage = Turn.of(rows, held, lattice, promise.min_support, promise.min_confidence, moves)
            holders = best_holders(stage, random, runner.local)
        removed, added = np.flatnonzero(held & ~holders), np.flatnonzero(holders & ~held)
        values = random.permutation(values_of(rows, item)[~holders[held]])
        data = replace(data, partitions=(with_holders(rows, item, removed, added, values[: len(added)]),))
        edits.append(Edits(item, int(held.sum()), removed, added, float(values[len(added) :].sum()) / data.unit))
    return data, sorted(edits, key=lambda done: done.item)


def _random(rows: Partition, seed: int) -> np.random.Generator:
    """A generator seeded by the input, so that the edits repeat, and someone with only the output can't replay them."""
    return np.random.default_rng(int.from_bytes(secret_of(rows, str(seed))))


# ----------------------------------------------------------------------------------------------------------------------
# Mining the edited transactions, to prove the promise and to measure the side effects.
#
# This check shares no code with the choice of the edits, except for the search.

MOST_COUNTED = 100_000_000  # rules


class Effects(Frozen):
    hidden_rules: int | None  # None if they are too many to count
    itemsets: int  # the input's frequent itemsets that have a sensitive item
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


# ----------------------------------------------------------------------------------------------------------------------
# What `hide` returns: the transactions to share, and the report to keep.

_MOST_SHOWN = 20  # items


class HiddenItem(Frozen):
    """What became of one sensitive item."""

    item: Any
    name: str | None
    support_before: int
    support_after: int
    moved: int
    deleted: int
    deleted_value: float | None  # None if the data has no values


class Hidden(Frozen, eq=False):
    """The edited transactions, and what was done to them. Only `transactions` is safe to share.

    Attributes
    ----------
    transactions : Transactions
        They can be mined, and `convert` writes them.
    items : list of HiddenItem
        Each sensitive item's support before and after, and how often it was moved and deleted.
    edits : pyarrow.Table
        A row for each `transaction` that lost or gained an `item`, with a `change` of -1 or 1.
    hidden_rules : int or None
        The input's rules with a sensitive item. None if they are over 100 million.
    itemsets, lost_itemsets, new_itemsets : int
        Of frequent itemsets with a sensitive item: how many the input has, how many of those are
        frequent no longer, and how many the moves have made frequent.
    """

    transactions: Transactions
    items: list[HiddenItem]
    edits: pa.Table
    changed_transactions: int
    method: str
    min_support: int
    origin: Origin  # of the input
    input_items: int
    hidden_rules: int | None
    itemsets: int
    lost_itemsets: int
    new_itemsets: int

    @staticmethod
    def of(data: Transactions, edits: Sequence[Edits], effects: Effects, method: str, min_support: int) -> "Hidden":
        baskets = np.concatenate([part for done in edits for part in (done.removed, done.added)])
        sizes = [len(part) for done in edits for part in (done.removed, done.added)]
        codes = np.repeat([done.item for done in edits for _ in range(2)], sizes)
        order = np.lexsort((codes, baskets))
        log = {
            "transaction": data.whole().ids.take(to_arrow(baskets[order])),
            "item": data.item_ids.take(to_arrow(codes[order])),
            "change": to_arrow(np.repeat([-1, 1] * len(edits), sizes)[order]),
        }
        items = [_item(data, done) for done in edits]
        changed = int(np.count_nonzero(np.bincount(baskets)))
        shared = with_numbered_customers(without_traces(data))
        return Hidden(
            shared,
            items,
            pa.table(log),
            changed,
            method,
            min_support,
            data.origin,
            len(data.item_ids),
            **asdict(effects),
        )

    def __repr__(self) -> str:
        return "\n".join(f"{label:9} {text}" for label, text in self.facts())

    def facts(self) -> list[tuple[str, str]]:
        """The report, as lines with a label each."""
        if self.hidden_rules == 0:
            return [("Hid", "nothing, as no rule with a sensitive item reaches both thresholds")]
        rules = counted(self.hidden_rules, "rules") if self.hidden_rules else f"over {MOST_COUNTED:,} rules"
        edits = counted(sum(item.moved + item.deleted for item in self.items), "edits")
        changed = counted(self.changed_transactions, "transactions")
        items = sorted(self.items, key=lambda item: -item.moved - item.deleted)
        itemsets = f"{self.lost_itemsets:,} lost and {self.new_itemsets:,} new"
        return [
            ("Hid", f"{rules}, with {edits} in {changed} of {len(self.transactions):,}"),
            *(("Item", line) for line in abridged(list(map(self._describe, items)), _MOST_SHOWN)),
            ("Itemsets", f"{self.itemsets:,} with a sensitive item were frequent; {itemsets}"),
            ("Checked", f"at a support of {self.min_support:,}: no sensitive rule, and the others as before"),
        ]

    def _describe(self, item: HiddenItem) -> str:
        label = shortened(str(item.item), 40)
        if item.name is not None and item.name != str(item.item):
            label = f"{shortened(item.name, 60)} ({label})"
        edits = [f"{item.moved:,} moved"] if item.moved else []
        if item.deleted:
            worth = "" if item.deleted_value is None else f" (worth {item.deleted_value:,.2f})"
            reason = ", as no safe move was left" if self.method == "move" else ""
            edits.append(f"{item.deleted:,} deleted{worth}{reason}")
        support = f"support {item.support_before:,} → {item.support_after:,}"
        return f"{label}: {support}; {', '.join(edits) or 'no edits'}"


def _item(data: Transactions, done: Edits) -> HiddenItem:
    deleted = len(done.removed) - len(done.added)
    return HiddenItem(
        item=data.item_ids[done.item].as_py(),
        name=None if data.names is None else data.names[done.item].as_py(),
        support_before=done.support,
        support_after=done.support - deleted,
        moved=len(done.added),
        deleted=deleted,
        deleted_value=done.lost_value if data.origin.has_values and not data.origin.unnamed_values else None,
    )
