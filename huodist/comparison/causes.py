"""Why a bundle has changed: it follows one of its items or several, or they have drawn together."""

from math import log

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.comparison.shapes_of_change import Shapes, clearly_above
from huodist.comparison.surprise import Rates, Series, Stretches
from huodist.measures.given_patterns import Matched
from huodist.model.arrays import Counts, Flags, Floats, strings, to_arrow
from huodist.model.verdicts import CLOSER, FOLLOWS, FOLLOWS_ALL, LOOSER

_MINOR = 1 / 3  # of the leading item's change, in logarithms
_NOTABLE = 1.2  # times
_DEVIATIONS = 3
_LIKELY = log(0.05)


def reasons_for(patterns: Matched, shapes: Shapes, items: Counts, rows: Counts, series: Series) -> pa.Array:
    """Null for a single item. `items` is a table of supports, and `rows` has its row for each of the entries."""
    starts, lengths = patterns.offsets[:-1], np.diff(patterns.offsets)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    inside = series.rates(items, Stretches(*(ends[owners] for ends in shapes.standouts)), rows)
    outside = Rates(items.sum(axis=1)[rows], np.full(len(rows), series.sizes.sum())).without(inside)

    # From here on, "high" is the side on which the bundle is the more common.
    up = shapes.inside.values > shapes.outside.values
    bundle = shapes.inside.where(up, shapes.outside), shapes.outside.where(up, shapes.inside)
    each = inside.where(up[owners], outside), outside.where(up[owners], inside)
    changes = _log_change(*each)
    ranked = np.lexsort((-changes, owners))
    leader, second = ranked[starts], ranked[starts + (lengths > 1)]

    names = (patterns.catalog.item_ids if patterns.catalog.names is None else patterns.catalog.names).cast(pa.string())
    prefix, nothing = strings([FOLLOWS, ""])
    follows = pc.binary_join_element_wise(prefix, names.take(to_arrow(patterns.entries[leader])), nothing)
    texts = pa.concat_arrays([strings([CLOSER[series.in_time], LOOSER[series.in_time], FOLLOWS_ALL]), follows])
    alone = np.where(changes[second] <= _MINOR * changes[leader], 3 + np.arange(len(lengths)), 2)
    return texts.take(to_arrow(np.where(_closer(bundle, each, starts, leader), np.where(up, 0, 1), alone), lengths > 1))


def _closer(bundle: tuple[Rates, Rates], each: tuple[Rates, Rates], starts: Counts, leader: Counts) -> Flags:
    """Whether the bundle has changed by more than its items account for.

    More of the leading item's baskets must hold it. That alone also happens when unrelated items rise at once,
    so it must outgrow the product of their changes too, or else make up most of what each of them has gained.
    """
    (high, low), changes = bundle, _log_change(*each)
    among = [Rates(own.counts, item.counts[leader]) for own, item in zip(bundle, each, strict=True)]
    tighter = (among[0].log_p_above(among[1]) < _LIKELY) & (among[0].values >= _NOTABLE * among[1].values)

    product = np.add.reduceat(changes, starts)
    part_low = 1 / (1 + np.exp(np.clip(product, -50, 50)) * high.sizes / low.sizes)
    expected = (high.counts + low.counts) * part_low
    outgrows = expected - _NOTABLE * low.counts > _DEVIATIONS * np.sqrt(expected * (1 - part_low))

    excess = [own.values - np.multiply.reduceat(item.values, starts) for own, item in zip(bundle, each, strict=True)]
    carries = 2 * (excess[0] - excess[1]) >= np.maximum.reduceat(each[0].values - each[1].values, starts)
    unexplained = 2 * np.maximum(product, changes[leader]) < _log_change(high, low)
    return (tighter & (carries | (outgrows & clearly_above(*among)))) | unexplained


def _log_change(high: Rates, low: Rates) -> Floats:
    """Half a transaction on each side keeps it finite."""
    return np.log((high.counts + 0.5) / high.sizes) - np.log((low.counts + 0.5) / low.sizes)
