"""Of the many patterns that one change moves, the few that tell it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from huodist.model.verdicts import FOLLOWS, FOLLOWS_ALL

_MOST_OF_IT = 0.5  # a larger bundle stands for one within it, if it is in this part of its transactions
_REPEATS = 2  # of an item


class Bundle(NamedTuple):
    items: frozenset
    verdict: str
    why: str | None
    support: float  # in all segments


def telling(bundles: Sequence[Bundle]) -> Iterator[int]:
    """Going down the bundles, the places of those that add something, each in its largest form."""
    holders: dict[object, set[int]] = {}
    for place, bundle in enumerate(bundles):
        for item in bundle.items:
            holders.setdefault(item, set()).add(place)
    kept: list[Bundle] = []
    for bundle in bundles:
        if not _adds(bundle, kept):
            continue
        forms = [
            place
            for place in set.intersection(*(holders[item] for item in bundle.items))
            if bundles[place].verdict == bundle.verdict and bundles[place].support >= _MOST_OF_IT * bundle.support
        ]
        largest = max(forms, key=lambda place: (len(bundles[place].items), -place))
        if _adds(bundles[largest], kept):
            kept.append(bundles[largest])
            yield largest


def _adds(bundle: Bundle, kept: list[Bundle]) -> bool:
    """It is no near-copy, has no item that was seen enough, and is not one more follower of the same item."""
    items, why = bundle.items, bundle.why or ""
    return not (
        any(2 * len(items & other.items) > min(len(items), len(other.items)) for other in kept)
        or any(sum(item in other.items for other in kept) >= _REPEATS for item in items)
        or (why.startswith(FOLLOWS) and why != FOLLOWS_ALL and any(other.why == why for other in kept))
    )
