"""From ranges of lines to `Transactions`. Each step works within a range, helped by small tables that all share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from huodist._kernels.input.numbering import look_up
from huodist.database.items import ItemTable
from huodist.database.levels import Levels, with_levels
from huodist.database.partition import AnyPartition, Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.cells.arrow import known, shown
from huodist.input.cells.ids import unify
from huodist.input.columns import Layout
from huodist.input.grouping.codes import DecimalPlaces, Mapper, id_hashes
from huodist.input.grouping.drafts import Draft, DraftFacts, Finishing, Grouping, PartitionStats, Ranges, are_subtotals
from huodist.input.grouping.overlaps import FileComparison, LastFiles, refuse_conflicts
from huodist.input.grouping.returns import ReturnMatching, cancel, reusing_ids, with_cents
from huodist.input.lines.block import (
    CUTTING,
    KEPT,
    ORDER,
    RETURNS,
    UNJOINED,
    IdPairs,
    Lines,
    Survey,
    choose_names,
    label,
)
from huodist.input.lines.focus import items_meeting
from huodist.input.options import Options
from huodist.model.about import LeftOut, Origin, added_up
from huodist.model.arrays import Codes, Flags, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.text import shell_word
from huodist.runtime.runner import Runner

# ----------------------------------------------------------------------------------------------------------------------
# Counting the baskets that `--per` and `--where` cut into parts.
#
# A draft has a transaction for each part of a basket: one in each segment, and others for the lines that are set
# aside, which have none. The parts share the basket's id. Segments can be in different ranges, so the driver finds
# the parts of a basket by hashes of their ids, in as many rounds as its memory needs.

_IDS_A_TRADE = 8  # the driver can sort this many hashes in the memory that it has for one sale or return


class Cuts(Frozen):
    """How many baskets are in several parts."""

    baskets: int = 0
    chosen: int = 0  # those of them that have a part which is not set aside

    def __add__(self, other: "Cuts") -> "Cuts":
        return Cuts(self.baskets + other.baskets, self.chosen + other.chosen)


def cuts_within(draft: Draft) -> Cuts:
    """The cuts of a draft without segments, which has all the parts of its baskets."""
    return Cuts() if draft.aside is None else _count(_keys(0, 1, draft))


def cuts_across(ranges: Ranges, held: Sequence[Any], transactions: int) -> Cuts:
    """Count the cut baskets in drafts or partitions with segments. `transactions` is their total number."""
    rounds = transactions // (_IDS_A_TRADE * ranges.most_trades) + 1
    keys = (np.concatenate(ranges.of_drafts(partial(_keys, at, rounds), held)) for at in range(rounds))
    return sum(map(_count, keys), Cuts())


def _keys(remainder: int, modulus: int, part: Draft | Partition) -> np.ndarray:
    """The hashes of the ids that belong to one round. The lowest bit says that a transaction is set aside."""
    ids, aside = (part.partition.ids, part.aside) if isinstance(part, Draft) else (part.ids, None)
    keys = id_hashes(ids) << 1
    if aside is not None:
        keys |= aside
    return keys if modulus == 1 else keys[(keys >> 1) % modulus == remainder]


def _count(keys: np.ndarray) -> Cuts:
    keys.sort()
    same = (keys[1:] ^ keys[:-1]) < 2
    firsts = keys[:-1][same & ~np.append(False, same[:-1])]
    return Cuts(len(firsts), int((firsts % 2 == 0).sum()))


# ----------------------------------------------------------------------------------------------------------------------
# From ranges of lines to partitions.
#
# Each range is first grouped into a draft. The driver then decides what depends on the whole input: overlapping
# files, subtotals and returns. With those decisions, which are small tables, each draft is finished on its own.

_IDS_TO_JUDGE = 2**17  # about this many transactions are sampled to tell whether stores reuse each other's ids


class Assembled(Frozen):
    partitions: list[AnyPartition]
    decimals: int | None
    all_stats: list[PartitionStats]
    counted: list[LeftOut]  # what was left out, beside what `all_stats` holds
    cut_baskets: int


def assemble(ranges: Ranges, survey: Survey, layout: Layout, options: Options) -> Assembled:
    if survey.unplaced > survey.lines:
        raise _merged_cells(survey, layout)
    grouping = _grouping(ranges, survey, layout, options)
    finishing = Finishing(
        grouping.places,
        len(ranges.codebook.items.ids),
        options.min_basket_items,
        ranges.codebook.levels,
        ranges.codebook.marks_focus,
        loses_lines=grouping.latest is not None,
        bulk=layout.bulk,
    )
    segmented = "per" in layout.columns
    # Plain ranges are finished at once, because none of them depends on another.
    plain = not (survey.has_returns or survey.has_unlisted or (segmented and survey.set_aside))
    held, notes = zip(*ranges.group(partial(_group, grouping, finishing if plain else None)), strict=True)
    evidence, others, within, sizes = zip(*notes, strict=True)
    counted = [part for each in evidence for part in each.repeated]
    cuts = ranges.once("cuts", partial(cuts_across, ranges, held, sum(sizes))) if segmented else sum(within, Cuts())
    longest = _check(evidence, grouping, survey, layout, spread=bool(cuts.baskets) or survey.unread)
    if plain:
        return Assembled(list(held), grouping.places.values, list(others), counted, cuts.chosen)

    cut = any(part.reason in CUTTING for part in survey.left_out)
    subtotals = bool(layout.keys and layout.factors) and are_subtotals(
        np.sum([it.subtotals for it in evidence], 0), cut
    )
    finishing = replace(finishing, subtotals=subtotals)
    count, cancelled = sum(part.count for part in others), list[Any]([None] * len(held))
    across = options.returns != "ignore"
    if not count or not (across or ranges.codebook.marks_focus):
        counted += others
    else:
        split = bool(cuts.baskets) or ranges.codebook.marks_focus
        step = sum(sizes) // _IDS_TO_JUDGE + 1
        apart = ranges.once("branches", partial(reusing_ids, ranges, held, step)) if cuts.baskets else []
        matching = ReturnMatching(ranges.codebook.products, split, split or segmented, apart)
        work = partial(cancel, ranges, held, count, grouping.places.unit, bool(layout.factors), matching, across)
        cancelled, matches = ranges.once("returns", work)
        finishing = with_cents(finishing, cancelled, survey.values, longest)
        counted += matches if across else others
    partitions, all_stats = zip(*ranges.finish(finishing.finish, held, cancelled), strict=True)
    return Assembled(list(partitions), finishing.places.values, list(all_stats), counted, cuts.chosen)


def _grouping(ranges: Ranges, survey: Survey, layout: Layout, options: Options) -> Grouping:
    """Settle the decimal places and what to do with repeated transactions. Either can take a pass over the lines."""

    def places(terms: int) -> DecimalPlaces:
        quantities = survey.quantities.exact_places(terms) if has_quantities else 0
        return DecimalPlaces(survey.values.exact_places(terms), quantities)

    codebook, has_quantities = ranges.codebook, survey.has_returns or bool(layout.bulk)
    grouping = Grouping(
        layout.keys, codebook, places(1), survey.has_returns, has_quantities, survey.has_unlisted, ranges.id_examples
    )
    if places(ranges.most_lines) != places(1):  # amounts so large that it matters how many a transaction sums
        grouping = replace(grouping, places=places(max(ranges.of_lines("lengths", grouping.longest))))
    if "file" not in codebook.tags or not (options.duplicates or (survey.set_aside and survey.returns_to_match)):
        return grouping
    latest = options.duplicates == "latest"
    if latest and layout.keys:
        return replace(grouping, latest=_disputed(ranges, grouping))
    if parts := [part for part in ranges.of_lines("overlaps", grouping.compare_files) if part]:
        comparison = FileComparison.join(parts)
        groups, grouping = comparison.groups(by_last=latest), replace(grouping, has_split=bool(comparison.split.any()))
        return replace(grouping, file_groups=groups) if options.duplicates else replace(grouping, aside_groups=groups)
    return grouping


def _disputed(ranges: Ranges, grouping: Grouping) -> LastFiles:
    """The baskets whose segments are in different ranges and end in different files, with the last file of each.

    The driver compares hashes of the ids, in as many rounds as its memory needs.
    """
    found = [LastFiles(np.empty(0, np.uint64), np.empty(0, np.int32))]
    rounds = ranges.lines // (4 * ranges.most_trades) + 1 if "per" in ranges.codebook.tags else 0
    for at in range(rounds):
        parts = ranges.of_lines(f"latest-{at}-of-{rounds}", partial(grouping.last_files, at, rounds))
        found.append(LastFiles.join(parts).disputed())
    disputed = LastFiles.join(found)
    return disputed[np.argsort(disputed.hashes)]


def _group(
    grouping: Grouping, finishing: Finishing | None, blocks: list[Lines], each: Mapper
) -> tuple[Draft | Partition, tuple[DraftFacts, Any, Cuts, int]]:
    """Group one range into a partition and its stats if it can be finished at once, or else a draft and its returns.

    The value also has the count of baskets that were cut within the range, and the number of its transactions.
    """
    draft, evidence = grouping.draft(blocks, each)
    baskets = cuts_within(draft) if draft.partition.segments is None else Cuts(), len(draft.partition)
    if finishing:
        partition, stats = finishing.finish(draft)
        return partition, (evidence, stats, *baskets)
    returned = draft.partition.values[draft.quantities < 0] if len(draft.quantities) else draft.quantities
    return draft, (evidence, LeftOut(RETURNS, len(returned), float(returned.sum()) / grouping.places.unit), *baskets)


def _check(evidence: Sequence[DraftFacts], grouping: Grouping, survey: Survey, layout: Layout, spread: bool) -> int:
    """Raise the errors that show only once lines are grouped. Returns the most lines that a transaction has."""
    longest = max(each.longest for each in evidence)
    if longest == 1 and survey.unplaced > max(survey.lines // 10, 1):
        raise _merged_cells(survey, layout)
    if parts := [each.comparison for each in evidence if each.comparison]:
        FileComparison.join(parts).refuse_overlaps(grouping.codebook.tags["file"].ids, survey.lines, spread)
    if conflicts := [part for each in evidence for part in each.conflicts]:
        refuse_conflicts(conflicts, grouping.codebook.tags["file"].ids, spread or grouping.has_split)
    return longest


def _merged_cells(survey: Survey, layout: Layout) -> InputError:
    conditions = " ".join(f"--where {shell_word(f'{name} is not null')}" for name in layout.keys)
    return InputError(
        f"{survey.unplaced:,} of the {survey.unplaced + survey.lines:,} lines have no {' or no '.join(layout.keys)}. "
        "That happens when a spreadsheet has merged cells, so that only a transaction's first line has its id. "
        f"If those lines go with the one above, add --fill-down. If they belong to no transaction, add {conditions}."
    )


# ----------------------------------------------------------------------------------------------------------------------
# From finished partitions to `Transactions`, with their names and their summary.


class Renumbering(Frozen):
    """A step that renumbers a partition's codes, so that items and segments that are gone leave no gaps."""

    items: Codes | None
    segments: Codes | None

    def __call__(self, partition: Partition) -> Partition:
        if self.items is not None:
            look_up(partition.items, 0, self.items, items := np.empty_like(partition.items))
            partition = replace(partition, items=items)
        if self.segments is not None and partition.segments is not None:
            partition = partition.with_column("per", self.segments.take(partition.segments))
        return partition


def labelled(
    done: Assembled, ranges: Ranges, survey: Survey, layout: Layout, origin: Origin, runner: Runner
) -> Transactions:
    codebook, all_stats = ranges.codebook, done.all_stats
    item_ids, segment_ids = codebook.items.ids, codebook.ids_of("per")
    items = segments = None
    tiers = np.arange(len(layout.bulk) + 1, dtype=np.int32)  # how many numbers of --bulk an entry can reach
    reached = np.zeros(len(item_ids), np.int64)
    if bits := [stats.items for stats in all_stats if stats.items is not None]:
        occurs = np.unpackbits(np.bitwise_or.reduce(bits), count=len(item_ids) * len(tiers)).reshape(-1, len(tiers))
        item_ids, items = _used(item_ids, sold := occurs.max(axis=1) > 0)
        reached = (occurs * tiers).max(axis=1)[sold]
    if segment_ids is not None:
        used = np.concatenate([stats.segments for stats in all_stats if stats.segments is not None])
        segment_ids, segments = _used(segment_ids, np.bincount(used, minlength=len(segment_ids)) > 0)

    def codes_of(pairs: list[IdPairs]) -> Codes:
        codes = np.concatenate(codebook.items.codes([part.left for part in pairs]))
        return codes if items is None else np.append(items, np.int32(-1))[codes]

    def values_of(flag: str, column: str) -> pa.DictionaryArray:
        pairs = survey.pairs[f"column {column}"]
        return _one_value_each(item_ids, pairs, codes_of(pairs), flag, column, layout)

    names, renamed, roles = None, dict[int, tuple[str, ...]](), layout.roles
    if pairs := survey.pairs.get("name"):
        names, renamed = choose_names(item_ids, pairs, codes_of(pairs))
    elif survey.labels and "level" not in layout.columns:
        names = label(item_ids, survey.labels)
    if renamed and "level" in layout.columns:  # they name the products, and not the level
        names, renamed = None, {}
        del roles["name"]

    counted = _in_order([*survey.left_out, *done.counted, *(part for it in all_stats for part in it.counted)], layout)
    moments = [moment for stats in all_stats for moment in stats.period or ()] or survey.span
    meeting = items_meeting(layout, survey.ids, codebook.items.codes, len(codebook.items.ids))
    meeting = {flag: meets if items is None else meets[items >= 0] for flag, meets in meeting.items()}
    kept = (*KEPT, *(UNJOINED.format(flag=link.flag) for link in layout.links))
    origin = replace(
        origin,
        lines=survey.lines_read,
        columns=roles,
        left_out=tuple(part for part in counted if part.reason not in kept),
        kept=tuple(part for part in counted if part.reason in kept),
        has_values=bool(layout.factors or layout.unread),
        unnamed_values=layout.doubt,
        renamed=renamed,
        cut_by_item=survey.cut_by_item,
        cut_baskets=done.cut_baskets if layout.sets_aside else 0,
        partly_unread=survey.unread,
        focus_by_line=codebook.marks_focus,
        in_focus=int(meeting["--focus"].sum()) if "--focus" in meeting else None,
        period=(_as_text(min(moments)), _as_text(max(moments))) if moments else None,
        span=(_as_text(survey.span[0]), _as_text(survey.span[1])) if survey.span else None,
        zone=" and ".join(sorted(survey.zones)),
    )
    partitions = tuple(filter(len, done.partitions)) or (done.partitions[0],)
    coded = {role: codebook.ids_of(role) for role in layout.coded} | {"per": segment_ids}
    column_ids = {name: ids for name, ids in coded.items() if ids is not None}
    table = ItemTable(item_ids).with_names(names).with_conditions(meeting)
    data = Transactions(partitions, done.decimals, table, column_ids, origin, ranges.scratch)
    if items is not None or segments is not None:
        entries = None if items is None else (items[:, None] * len(tiers) + tiers).astype(np.int32).ravel()
        data = data.through("group", Renumbering(entries, segments), runner)
    if not (layout.hierarchy or layout.across or layout.bulk) or not len(item_ids):
        return data
    hierarchy = {column: values_of("--hierarchy", column) for column in layout.hierarchy}
    across = values_of("--across", *layout.across) if layout.across else None
    return with_levels(data, Levels(hierarchy, across, layout.bulk, reached), runner)


def _one_value_each(
    item_ids: pa.Array, pairs: list[IdPairs], items: Codes, flag: str, column: str, layout: Layout
) -> pa.DictionaryArray:
    """Each item's value in a column that groups the items, or null. `items` has the code of each pair's item, or -1."""
    values, codes = unify([part.right for part in pairs], column)
    given = (items >= 0) & np.append(known(values), False)[codes]
    lowest, highest = np.full(len(item_ids), len(values)), np.full(len(item_ids), -1)
    np.minimum.at(lowest, items[given], codes[given])
    np.maximum.at(highest, items[given], codes[given])
    for item in np.flatnonzero(lowest < highest)[:1]:
        fix = "Name a column that describes the items, or take it from --products, with one row for each item."
        if "level" in layout.columns:
            fix = f"Add --level {shell_word(column)}, which makes it an item for each."
        raise InputError(
            f"The item {shown(item_ids, item)} has both {shown(values, lowest[item])} and "
            f"{shown(values, highest[item])} in the column {column} of {flag}. {fix}"
        )
    return pa.DictionaryArray.from_arrays(to_arrow(highest, highest >= 0), values.cast(pa.string()))


def _used(ids: pa.Array, occurs: Flags) -> tuple[pa.Array, Codes | None]:
    """The ids that occur, and each code's position among them or -1, unless they all do."""
    if occurs.all():
        return ids, None
    return ids.take(to_arrow(np.flatnonzero(occurs))), np.where(occurs, np.cumsum(occurs) - 1, -1).astype(np.int32)


def _in_order(parts: list[LeftOut], layout: Layout) -> list[LeftOut]:
    totals = added_up(parts if layout.factors else (replace(part, value=None) for part in parts))
    return sorted(totals, key=lambda part: ORDER.index(part.reason) if part.reason in ORDER else len(ORDER))


def _as_text(microseconds: int) -> str:
    return str(np.datetime64(microseconds, "us").astype("datetime64[s]")).replace("T", " ")
