"""A block of encoded lines, and the small survey of the whole input that its blocks add up to."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import field, replace
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input import decimals
from huodist.input.cells.amounts import Spelling
from huodist.input.cells.arrow import TEXT, Coded, decoded, distinct, strings, text_buffers
from huodist.input.cells.ids import encode, unify
from huodist.model.about import UNMATCHED, LeftOut, added_up
from huodist.model.arrays import Codes, Counts, Flags, Floats, offsets_of, short_offsets, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import unguarded
from huodist.runtime.memory import memory_room, release_memory_above, require_memory

# ----------------------------------------------------------------------------------------------------------------------
# The summary's words for why a line was left out, or is worth a mention although it was kept.

FILTERED = "lines that --where ruled out"
NO_TRANSACTION = "lines with no transaction"
NO_SEGMENT = "lines with no value for --per"
INVALID = "lines with a missing or unreadable number"
NO_ITEM = "lines with no item"
REPEATED = "lines that another file repeats"
REPLACED = "lines of a transaction that a later file has again"
SUBTOTALS = "subtotals of a transaction"
NO_QUANTITY = "items whose quantity sums to 0"
RETURNS = "returns, not matched with sales"
MATCHED = "returns matched with a sale"
CANCELLED = "sales that a return cancels, in whole or in part"

UNJOINED = "lines with no match in {flag}, without its columns"
UNLISTED = "lines with no item, as part of the total"
EMPTY = "transactions with no item"

CUTTING = (FILTERED, NO_SEGMENT, INVALID)  # these take lines out of baskets
KEPT = (UNLISTED, EMPTY)
ORDER = (
    *(FILTERED, NO_TRANSACTION, NO_SEGMENT, INVALID, REPEATED, REPLACED, SUBTOTALS, NO_ITEM),
    *(RETURNS, MATCHED, CANCELLED, UNMATCHED, NO_QUANTITY, *KEPT),
)


# ----------------------------------------------------------------------------------------------------------------------
# A block of encoded lines, in few bytes each.

NO_TIME = np.iinfo(np.int64).min

_SAMPLE = 1024


class Precision(Frozen):
    """The decimal places and the size of some amounts, which decide whether floats can sum them exactly."""

    places: int = 0  # the digits after the decimal mark, or -1 if some amount is not a decimal
    largest: float = 0.0

    def __add__(self, other: "Precision") -> "Precision":
        places = -1 if min(self.places, other.places) < 0 else max(self.places, other.places)
        return Precision(places, max(self.largest, other.largest))

    @property
    def units(self) -> float:
        """The largest amount, in units of the last decimal place."""
        return self.largest * 10.0**self.places

    def exact_places(self, terms: int) -> int | None:
        """The decimal places, if a sum of `terms` amounts is exact in units of the last place. Otherwise None."""
        decimal = self.places == 0 or (self.places > 0 and self.units < decimals.MOST_UNITS)
        return self.places if decimal and self.units * terms < 2**53 else None


class Packed(Frozen):
    """Amounts as the narrowest integers that count their last decimal place, or else as floats."""

    cells: np.ndarray
    digits: Precision

    @classmethod
    def of(cls, *factors: np.ndarray) -> "Packed":
        """Pack the amounts, which are given as one array, or as two arrays of factors to multiply."""
        whole = len(factors) == 1 and factors[0].dtype.kind != "f"
        units, places = (factors[0], 0) if whole else _small_units(factors)
        if units is not None:
            largest = max(int(units.max(initial=0)), -int(units.min(initial=0)))
            for kind in (np.int8, np.int16, np.int32):
                if largest <= np.iinfo(kind).max:
                    return cls(units.astype(kind, copy=False), Precision(places, largest / 10**places))
        return cls(floats := product(factors), Precision(*decimals.survey(floats)))

    @classmethod
    def join(cls, parts: Sequence["Packed"]) -> "Packed":
        if len({(part.digits.places, part.is_whole) for part in parts}) == 1:
            return cls(
                np.concatenate([part.cells for part in parts]), sum((part.digits for part in parts), Precision())
            )
        return cls.of(np.concatenate([part.floats() for part in parts]))

    @property
    def is_whole(self) -> bool:
        return self.cells.dtype.kind != "f"

    def floats(self) -> Floats:
        return self.cells / 10.0**self.digits.places if self.is_whole else self.cells


class Lines(Frozen):
    """Lines in runs: neighbours that share their transaction and its tags. A run of none is an empty basket.

    The tags are "per", "customer", "within", "file", "time" and "aside". Items and the first four tags are
    positions in the block's own `ids`, until the codebook has made them codes of the whole input. Under --focus,
    an item is twice its position, plus 1 if the line fails.

    A run is set aside if --where rules it out or it has no segment. It is kept only to match returns and to
    count the baskets that are cut, so it has no lines unless the input has returns. Under --where, the tags
    "branch 0", "branch 1" and so on have hashes of the run's cells in the columns of `Layout.branches`, and
    then in the columns of conditions such as `store != A`, where those ruled it out.
    """

    starts: Codes  # of the runs, and the end of the last
    keys: tuple[pa.Array, ...]  # per run, by column. Where rows are transactions, their numbers.
    tags: dict[str, np.ndarray]  # for each tag, its value for each run
    items: np.ndarray
    values: Packed
    quantities: Packed | None
    # The ids of each tag and of "item". Under --level, those of "product" are in step with the items'.
    ids: dict[str, pa.Array]
    rows: int = 0  # how many rows were read to make the block
    item_codes: Codes | None = None  # by position, from the codebook

    def __len__(self) -> int:
        return len(self.items)

    @property
    def runs(self) -> int:
        return len(self.starts) - 1

    @property
    def branches(self) -> list[np.ndarray]:
        return [cells for tag, cells in self.tags.items() if tag.startswith("branch")]

    def after(self, rows: int) -> "Lines":
        """Where each row is a transaction, number them through the whole input, given the `rows` before this block."""
        return replace(self, keys=(to_arrow(to_numpy(self.keys[0]) + np.int64(rows + 1)),))

    def between(self, first: int, end: int) -> "Lines":
        """The runs from `first` up to `end`, with no copy."""
        starts = self.starts[first : end + 1]
        keys = tuple(column[first:end] for column in self.keys)
        return self._only(starts - starts[0], keys, slice(first, end), slice(starts[0], starts[-1]))

    def where(self, chosen: Flags) -> "Lines":
        """The chosen runs, which are not copied if they are neighbours."""
        runs = np.flatnonzero(chosen)
        return self.between(runs[0], runs[-1] + 1) if len(runs) and runs[-1] - runs[0] < len(runs) else self.take(runs)

    def take(self, runs: Counts) -> "Lines":
        """A copy of these runs, in this order."""
        lengths, keys = np.diff(self.starts), tuple(column.take(to_arrow(runs)) for column in self.keys)
        if lengths.min(initial=1) == lengths.max(initial=1) == 1:
            return self._only(self.starts[: len(runs) + 1], keys, runs, runs)
        starts = short_offsets(offsets_of(lengths := lengths[runs]))
        lines = np.repeat(self.starts[runs] - starts[:-1], lengths)
        lines += np.arange(len(lines), dtype=np.int32)
        return self._only(starts, keys, runs, lines)

    def _only(
        self, starts: Codes, keys: tuple[pa.Array, ...], runs: Counts | slice, lines: np.ndarray | slice
    ) -> "Lines":
        return replace(
            self,
            starts=starts,
            keys=keys,
            tags={tag: cells[runs] for tag, cells in self.tags.items()},
            items=self.items[lines],
            values=replace(self.values, cells=self.values.cells[lines]),
            quantities=self.quantities and replace(self.quantities, cells=self.quantities.cells[lines]),
        )


def positions_in(count: int, positions: np.ndarray) -> np.ndarray:
    """Positions below `count`, in the narrower of the two types that the kernels take, if they fit it."""
    return positions.astype(np.uint16 if count <= 2**16 else np.int32, copy=False)


def product(factors: Sequence[np.ndarray]) -> Floats:
    """The product of one or two arrays, as floats."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.multiply(*factors, dtype=np.float64) if factors[1:] else factors[0].astype(np.float64, copy=False)


def _small_units(factors: Sequence[np.ndarray]) -> tuple[np.ndarray | None, int]:
    """The products in units of their last decimal place, if those fit in 32 bits. A sample suggests that place."""
    *others, last = sorted(factors, key=lambda factor: factor.dtype.kind == "f")
    other = others[0] if others else np.empty(0)
    operands = product([last]), other if other.dtype in (np.int32, np.int64) else product([other])
    for rows in (slice(_SAMPLE), slice(None)):
        places = decimals.survey(product([factor[rows] for factor in factors]))[0]
        if places >= 0 and (units := decimals.small_units(*operands, places)) is not None:
            return units, places
    return None, places


# ----------------------------------------------------------------------------------------------------------------------
# Surveys: what some blocks of lines show of the whole input. A survey is small, and surveys add up.

# Where a block is in the input: the number of its batch of sources, of its piece of that batch, and within the piece.
BlockPlace = tuple[int, ...]
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_FEW_IDS = 2**19
_BYTES_AN_ID, _COPIES_OF_AN_ID = 40, 3  # while they are joined: its slots in the hash table, and its text


class IdPairs(Frozen):
    """How many lines have each pair of ids, such as an item and a name."""

    left: pa.Array
    right: pa.Array
    counts: Counts

    @classmethod
    def join(cls, parts: Sequence["IdPairs"]) -> "IdPairs":
        """Add up the counts of equal pairs. All the parts must have the same types of ids."""
        if len(parts) == 1:
            return parts[0]
        left, right = distinct(*(part.left for part in parts)), distinct(*(part.right for part in parts))
        firsts, seconds, positions = distinct_pairs(left.positions, right.positions, len(right.values))
        counts = np.bincount(positions, np.concatenate([part.counts for part in parts]), len(firsts))
        return cls(left.values.take(to_arrow(firsts)), right.values.take(to_arrow(seconds)), counts.astype(np.int64))


def distinct_pairs(left: np.ndarray, right: np.ndarray, width: int) -> tuple[Counts, Counts, np.ndarray]:
    """The left and right position of each distinct pair, and the number of each cell's pair.

    The right positions must be below `width`.
    """
    pairs = distinct(to_arrow(left * np.int64(width := max(width, 1)) + right))
    return *np.divmod(to_numpy(pairs.values), width), pairs.positions


class Survey(Frozen):
    """The counts, ids and precision of some blocks of lines.

    Ids are kept apart by type, because their common type is settled only when all of them are known.
    """

    lines: int = 0  # the lines that are kept
    lines_read: int = 0
    unplaced: int = 0  # lines that have an item and no transaction
    left_out: tuple[LeftOut, ...] = ()
    values: Precision = field(default_factory=Precision)
    quantities: Precision = field(default_factory=Precision)
    has_returns: bool = False  # whether a quantity is 0 or less
    # The ids of "item", of each tag, and of the items that decide conditions.
    ids: dict[str, list[pa.Array]] = field(default_factory=dict)
    # Each item's pairs with "name", "product" or "column X".
    pairs: dict[str, list[IdPairs]] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)
    spellings: tuple[Spelling, ...] = ()
    cut_by_item: bool = False  # whether --where took some items out of a basket
    span: tuple[int, ...] = ()  # the first and the last time of the timestamp that --per takes a period of
    zones: frozenset[str] = frozenset()  # the time zones that timestamps were read in, if they are instants
    set_aside: bool = False  # whether any line is not chosen
    lacks_lines: bool = False  # whether such lines were dropped, by a block that knew of no return
    unread: bool = False  # whether such lines were skipped unread
    returns_to_match: bool = False  # whether any line is a return, chosen or not, and returns are not ignored

    @property
    def has_unlisted(self) -> bool:
        return any(part.null_count for part in self.ids.get("item", ()))

    @property
    def size(self) -> int:
        """The number of ids and pairs that the survey holds."""
        pairs = sum(len(part.counts) for parts in self.pairs.values() for part in parts)
        return pairs + sum(len(part) for parts in self.ids.values() for part in parts)

    @property
    def bytes_needed(self) -> int:
        """What its ids add to the peak of a run."""
        columns = [*chain(*self.ids.values()), *(part.right for part in chain(*self.pairs.values()))]
        return sum(_BYTES_AN_ID * len(ids) + _COPIES_OF_AN_ID * ids.nbytes for ids in columns)

    @classmethod
    def join(cls, surveys: Sequence["Survey"]) -> "Survey":
        ids = _grouped(((role, part.type), part) for it in surveys for role in it.ids for part in it.ids[role])
        pairs = _grouped(
            ((role, part.left.type, part.right.type), part)
            for it in surveys
            for role in it.pairs
            for part in it.pairs[role]
        )
        spellings = _grouped((replace(it, doubt=it.doubt and "?"), it) for each in surveys for it in each.spellings)
        moments = [moment for survey in surveys for moment in survey.span]
        return cls(
            sum(survey.lines for survey in surveys),
            sum(survey.lines_read for survey in surveys),
            sum(survey.unplaced for survey in surveys),
            added_up(part for survey in surveys for part in survey.left_out),
            sum((survey.values for survey in surveys), Precision()),
            sum((survey.quantities for survey in surveys), Precision()),
            any(survey.has_returns for survey in surveys),
            _grouped((key[0], parts[0] if len(parts) == 1 else distinct(*parts).values) for key, parts in ids.items()),
            _grouped((key[0], IdPairs.join(parts)) for key, parts in pairs.items()),
            {item: name for survey in surveys for item, name in survey.labels.items()},
            tuple(alike[0] for alike in spellings.values()),
            any(survey.cut_by_item for survey in surveys),
            (min(moments), max(moments)) if moments else (),
            frozenset().union(*(survey.zones for survey in surveys)),
            any(survey.set_aside for survey in surveys),
            any(survey.lacks_lines for survey in surveys),
            any(survey.unread for survey in surveys),
            any(survey.returns_to_match for survey in surveys),
        )


class SurveySum:
    """Adds up surveys as they arrive, with few in memory at once, and looks at each id only about twice."""

    def __init__(self, expected: Callable[[], int] = lambda: 0) -> None:
        """`expected` guesses the lines of the whole input. It is called only if the ids don't fit in memory."""
        self._total, self._size, self.expected = Survey(), 0, expected
        self._bytes = 0  # that the ids need if all those that wait are new
        self._waiting: list[tuple[BlockPlace, Survey]] = []

    def add(self, place: BlockPlace, survey: Survey) -> None:
        self._waiting.append((place, survey))
        self._size += survey.size
        self._bytes += survey.bytes_needed
        may_not_fit = self._bytes > memory_room() and self._size > self._total.size // 8
        if may_not_fit or self._size > max(self._total.size, _FEW_IDS):
            release_memory_above(memory_room() - self._bytes)  # the table of ids comes on top of what parsing has left
            self.total()

    def total(self) -> Survey:
        if not self._waiting:
            return self._total
        surveys = [survey for _, survey in sorted(self._waiting, key=lambda pair: pair[0])]
        self._total, self._waiting, self._size = Survey.join([self._total, *surveys]), [], 0
        self._bytes = self._total.bytes_needed
        if self._bytes > memory_room():
            require_memory(
                self._bytes,
                "The different items, names, customers and segments that have been read so far",
                "Choose a part of the data with --where, or broader items with --level.",
                growth=self.expected() / max(self._total.lines_read, 1),
            )
        return self._total


def _grouped(members: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups: dict[Key, list[Value]] = {}
    for key, member in members:
        groups.setdefault(key, []).append(member)
    return groups


# ----------------------------------------------------------------------------------------------------------------------
# One name for each item, from lines that may disagree.


def mentions(items: Coded, column: pa.Array, from_text: bool) -> IdPairs:
    """How many lines of a block give each of its items each name. A text file can have guards against formulas."""
    names = encode(column if pa.types.is_dictionary(column.type) else column.cast(TEXT), untyped=False)
    named, given, pairs = distinct_pairs(items.positions, names.positions, len(names.values))
    texts = names.values.cast(TEXT)
    if from_text and (text_buffers(texts)[1] == ord("'")).any():
        texts = unguarded(texts)
    texts = texts.take(to_arrow(given))
    return IdPairs(items.values.take(to_arrow(named)), texts, np.bincount(pairs, minlength=len(named)))


def choose_names(
    item_ids: pa.Array, named: Sequence[IdPairs], items: Codes
) -> tuple[pa.Array, dict[int, tuple[str, ...]]]:
    """Each item's most frequent name, and all the names of those that have several.

    `items` has the code of each pair's item, or -1.
    """
    names, given = unify([part.right for part in named], "of names")
    counts = np.concatenate([part.counts for part in named])
    known, width = (items >= 0) & (given >= 0), max(len(names), 1)
    pairs, positions = np.unique(items[known] * np.int64(width) + given[known], return_inverse=True)
    totals = np.bincount(positions, counts[known], len(pairs))
    items, given = np.divmod(pairs[np.lexsort((-totals, pairs // width))], width)  # stable, so ties stay sorted
    starts = np.flatnonzero(np.diff(items, prepend=-1))
    best = np.full(len(item_ids), -1)
    best[items[starts]] = given[starts]

    several = np.bincount(items, minlength=len(item_ids))[items] > 1
    renamed: dict[int, list[str]] = {}
    for item, name in zip(items[several].tolist(), names.take(to_arrow(given[several])).to_pylist(), strict=True):
        renamed.setdefault(item, []).append(name)
    chosen = names.take(to_arrow(best, best >= 0))
    return _or_id(chosen, item_ids), {item: tuple(texts) for item, texts in renamed.items()}


def label(item_ids: pa.Array, labels: dict[int, str]) -> pa.Array:
    """Each item's name from `labels`, which a source gave apart from its lines. An item without one gets its id."""
    found = pc.index_in(item_ids.cast(TEXT), value_set=strings([str(item) for item in labels]))
    return _or_id(strings(list(labels.values())).take(found), item_ids)


def _or_id(names: pa.Array, item_ids: pa.Array) -> pa.Array:
    return pc.coalesce(decoded(names).cast(pa.string()), item_ids.cast(pa.string()))
