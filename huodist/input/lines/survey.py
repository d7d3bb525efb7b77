"""What some blocks of lines show of the whole input. It is small, and adds up over blocks."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import field, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from huodist.input.lines.block import Precision
from huodist.input.parse.amounts import Spelling
from huodist.input.parse.ranking import distinct
from huodist.model.arrays import Counts, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut, added_up
from huodist.runtime.memory import release_memory

Place = tuple[int, ...]  # of a block in the input: the numbers of its bundle of sources, of a piece of that, and in it
Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member")

_FEW_IDS = 2**19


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
    """Both sides of each pair of positions that occurs, and each cell's pair. The right ones are below `width`."""
    pairs = distinct(to_arrow(left * np.int64(width := max(width, 1)) + right))
    return *np.divmod(to_numpy(pairs.values), width), pairs.positions


class Survey(Frozen):
    """The counts, ids and precision of some blocks of lines.

    Ids are kept apart by type, because their common type is settled only when all of them are known.
    """

    lines: int = 0  # that are kept
    lines_read: int = 0
    unplaced: int = 0  # lines that have an item and no transaction
    left_out: tuple[LeftOut, ...] = ()
    values: Precision = field(default_factory=Precision)
    quantities: Precision = field(default_factory=Precision)
    has_returns: bool = False  # whether a quantity is 0 or less
    ids: dict[str, list[pa.Array]] = field(default_factory=dict)  # of "item", by tag, and for conditions on items
    pairs: dict[str, list[IdPairs]] = field(default_factory=dict)  # of items with their "name" and "product"
    labels: dict[int, str] = field(default_factory=dict)
    spellings: tuple[Spelling, ...] = ()
    cut_by_item: bool = False  # whether --where took some items out of a basket
    span: tuple[int, ...] = ()  # the first and the last time of the timestamp that --per takes a period of
    zones: frozenset[str] = frozenset()  # in which timestamps that are instants were read
    set_aside: bool = False  # whether any line is not chosen
    lacks_lines: bool = False  # whether such lines were dropped, by a block that knew of no return
    unread: bool = False  # whether such lines were skipped unread
    returns_to_match: bool = False  # whether any line is a return, chosen or not, and returns are not ignored

    @property
    def has_unlisted(self) -> bool:
        return any(part.null_count for part in self.ids.get("item", ()))

    @property
    def size(self) -> int:
        """How many ids it holds."""
        pairs = sum(len(part.counts) for parts in self.pairs.values() for part in parts)
        return pairs + sum(len(part) for parts in self.ids.values() for part in parts)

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
    """Adds up surveys with few in memory at once, and with about two looks at each id."""

    def __init__(self) -> None:
        self._total, self._size = Survey(), 0
        self._waiting: list[tuple[Place, Survey]] = []

    def add(self, place: Place, survey: Survey) -> None:
        self._waiting.append((place, survey))
        self._size += survey.size
        if self._size > max(self._total.size, _FEW_IDS):
            release_memory()  # the table of ids comes on top of what parsing has left
            self.total()

    def total(self) -> Survey:
        if not self._waiting:
            return self._total
        surveys = [survey for _, survey in sorted(self._waiting, key=lambda pair: pair[0])]
        self._total, self._waiting, self._size = Survey.join([self._total, *surveys]), [], 0
        return self._total


def _grouped(members: Iterable[tuple[Key, Member]]) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    for key, member in members:
        groups.setdefault(key, []).append(member)
    return groups
