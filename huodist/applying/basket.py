"""The offers for one basket, from rules that are indexed once."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.apply.offers import Offerer
from huodist.applying.recommender import NO_OFFER, UNKNOWN, require_one_segment
from huodist.applying.rule_index import RuleIndex
from huodist.database.lookup import folded_label
from huodist.errors import InputError
from huodist.measures.given_rules import GivenRules
from huodist.model.about import About
from huodist.model.arrays import to_arrow
from huodist.model.columns import decoded
from huodist.model.origin import LeftOut, Origin
from huodist.results.result import Result


class BasketRecommender:
    """Threads can share it."""

    def __init__(self, rules: GivenRules) -> None:
        if rules.sides.segments is not None:
            require_one_segment(rules.sides.segments, "For one basket, mine its segment alone, with --where.")
        self._index = RuleIndex.of(rules)
        self._offerer = Offerer(self._index.trie(), self._index.offered)
        self.schema = decoded(self.batch([]).schema)
        catalog = self._index.catalog
        self._ids = catalog.item_ids.cast(pa.string()).to_pylist()
        labels: list[list[str]] = [self._ids, [] if catalog.names is None else catalog.names.to_pylist()]
        self._lookups = [(plain, _codes_by(map(plain, each))) for plain in (str, folded_label) for each in labels]

    def offers(self, basket: Sequence[str], top: int) -> Result:
        codes = [self._code(text) for text in basket]
        unknown = {text for text, code in zip(basket, codes, strict=True) if code < 0}
        return _Offers(self, self._offerer.for_basket(codes, top), top, len({*codes} - {-1}), len(unknown))

    def batch(self, offers: list[int]) -> pa.RecordBatch:
        columns = self._index.columns(np.zeros(len(offers), np.int32), np.array(offers, np.int32))
        return pa.record_batch({"transaction": to_arrow(np.ones(len(offers), np.int64)), **columns})

    def rows(self, offers: list[int]) -> Iterator[dict[str, Any]]:
        """The rows of `batch`. Building one in Arrow takes many times as long as choosing the offers."""
        index, known = self._index, self._values
        for rank, offer in enumerate(offers, 1):
            rule, item = index.rules.item(offer), index.offered.item(offer)
            because = index.antecedents[1][slice(*index.antecedents[0][rule : rule + 2].tolist())].tolist()
            cells = [labels[item] for labels in known[0]] + [[labels[code] for code in because] for labels in known[0]]
            values = 1, rank, *cells, rule + 1, *[measure[rule] for measure in known[1]]
            yield dict(zip(self._columns, values, strict=True))

    @cached_property
    def _columns(self) -> list[str]:
        return self.schema.names

    @cached_property
    def _values(self) -> tuple[list[list], list[list]]:
        """The ids and the names by item, and the measures by rule."""
        catalog = self._index.catalog
        labels = [each.to_pylist() for each in (catalog.item_ids, catalog.names) if each is not None]
        return labels, [values.to_pylist() for values in self._index.measures.values()]

    def _code(self, text: str) -> int:
        """An id comes before a name, and exact case before any case. An item that no rule has is -1."""
        for plain, lookup in self._lookups:
            if codes := lookup.get(plain(text)):
                if len(codes) > 1:
                    some = ", ".join(self._ids[code] for code in codes[:10])
                    raise InputError(f"--basket {text!r} fits {len(codes):,} items. Give one of their ids: {some}.")
                return codes[0]
        return -1


class _Offers(Result):
    """It makes nothing until it is asked to, since a caller may want many of these a second."""

    explain, ordered, _block = None, True, None

    def __init__(self, source: BasketRecommender, offers: list[int], top: int, known: int, unknown: int) -> None:
        self._source, self._offers, self._counts = source, offers, (top, known, unknown)
        self.schema, self._rows = source.schema, len(offers)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._source.rows(self._offers)

    def _row(self, position: int) -> dict[str, Any]:
        return list(self)[position]

    def encoded_batches(self) -> list[pa.RecordBatch]:
        return [self._source.batch(self._offers)]

    @cached_property
    def about(self) -> About:  # type: ignore[override]
        top, known, unknown = self._counts
        hint = NO_OFFER if known else "No rule has any of these items. Give their ids or names as the rules have them."
        return About(
            kind="offers",
            by="rank",
            options={"top": top},
            transactions=1,
            items=known + unknown,
            origin=Origin(left_out=(LeftOut(UNKNOWN, unknown),) if unknown else ()),
            find_hint=None if self._offers else lambda: hint,
        )


def _codes_by(labels: Iterator[str]) -> dict[str, list[int]]:
    codes: dict[str, list[int]] = {}
    for code, label in enumerate(labels):
        codes.setdefault(label, []).append(code)
    return codes
