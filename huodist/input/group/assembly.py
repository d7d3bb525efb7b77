"""From ranges of lines to partitions.

Each range is first grouped into a draft. The driver then decides what depends on the whole input: overlapping
files, subtotals and returns. With those decisions, which are small tables, each draft is finished on its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from huodist.database.partition import AnyPartition, Partition
from huodist.errors import InputError
from huodist.input.group.cancelling import cancel, with_cents
from huodist.input.group.cuts import Cuts, cuts_across, cuts_within
from huodist.input.group.entries import DecimalPlaces, Mapper
from huodist.input.group.finishing import Finishing, PartitionStats
from huodist.input.group.grouping import Draft, Evidence, Grouping
from huodist.input.group.overlaps import FileComparison, LastFiles, refuse_conflicts
from huodist.input.group.ranges import Ranges
from huodist.input.group.unlisted import are_subtotals
from huodist.input.lines.block import Lines
from huodist.input.lines.reasons import CUTTING, RETURNS
from huodist.input.lines.survey import Survey
from huodist.input.plan.layout import Layout
from huodist.input.plan.options import Options
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut
from huodist.model.text import shell_word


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
    )
    segmented = "per" in layout.columns
    # Plain ranges are finished at once, because none of them depends on another.
    plain = not (survey.has_returns or survey.has_unlisted or (segmented and survey.set_aside))
    held, notes = zip(*ranges.group(partial(_group, grouping, finishing if plain else None)), strict=True)
    evidence, others, within, sizes = zip(*notes, strict=True)
    longest = _check(evidence, ranges, survey, layout)
    counted = [part for each in evidence for part in each.repeated]
    cuts = ranges.once("cuts", partial(cuts_across, ranges, held, sum(sizes))) if segmented else sum(within, Cuts())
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
        work = partial(cancel, ranges, held, count, grouping.places.unit, bool(layout.factors), split, across)
        cancelled, matches = ranges.once("returns", work)
        finishing = with_cents(finishing, cancelled, survey.values, longest)
        counted += matches if across else others
    partitions, all_stats = zip(*ranges.finish(finishing.finish, held, cancelled), strict=True)
    return Assembled(list(partitions), finishing.places.values, list(all_stats), counted, cuts.chosen)


def _grouping(ranges: Ranges, survey: Survey, layout: Layout, options: Options) -> Grouping:
    """Settle the decimal places and what to do with repeated transactions. Either can take a pass over the lines."""

    def places(terms: int) -> DecimalPlaces:
        return DecimalPlaces(
            survey.values.exact_places(terms), survey.quantities.exact_places(terms) if survey.has_returns else 0
        )

    codebook = ranges.codebook
    grouping = Grouping(layout.keys, codebook, places(1), survey.has_returns, survey.has_unlisted, ranges.id_examples)
    if places(ranges.most_lines) != places(1):  # amounts so large that it matters how many a transaction sums
        grouping = replace(grouping, places=places(max(ranges.of_lines("lengths", grouping.longest))))
    if options.duplicates is None or "file" not in codebook.tags:
        return grouping
    latest = options.duplicates == "latest"
    if latest and layout.keys:
        return replace(grouping, latest=_disputed(ranges, grouping))
    if parts := [part for part in ranges.of_lines("overlaps", grouping.compare_files) if part]:
        return replace(grouping, file_groups=FileComparison.join(parts).groups(by_last=latest))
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
) -> tuple[Draft | Partition, tuple[Evidence, Any, Cuts, int]]:
    """A partition and its stats, if it can be finished at once. Otherwise a draft, and a count of its returns.

    With either come the baskets that were cut within the range, and the number of its transactions.
    """
    draft, evidence = grouping.draft(blocks, each)
    baskets = cuts_within(draft) if draft.partition.segments is None else Cuts(), len(draft.partition)
    if finishing:
        partition, stats = finishing.finish(draft)
        return partition, (evidence, stats, *baskets)
    returned = draft.partition.values[draft.quantities < 0] if len(draft.quantities) else draft.quantities
    return draft, (evidence, LeftOut(RETURNS, len(returned), float(returned.sum()) / grouping.places.unit), *baskets)


def _check(evidence: Sequence[Evidence], ranges: Ranges, survey: Survey, layout: Layout) -> int:
    """Refuse what only the grouped lines show. Returns the most lines of a transaction."""
    longest = max(each.longest for each in evidence)
    if longest == 1 and survey.unplaced > max(survey.lines // 10, 1):
        raise _merged_cells(survey, layout)
    if parts := [each.comparison for each in evidence if each.comparison]:
        FileComparison.join(parts).refuse_overlaps(ranges.codebook.tags["file"].ids, survey.lines)
    if conflicts := [part for each in evidence for part in each.conflicts]:
        refuse_conflicts(conflicts, ranges.codebook.tags["file"].ids)
    return longest


def _merged_cells(survey: Survey, layout: Layout) -> InputError:
    conditions = " ".join(f"--where {shell_word(f'{name} is not null')}" for name in layout.keys)
    return InputError(
        f"{survey.unplaced:,} of the {survey.unplaced + survey.lines:,} lines have no {' or no '.join(layout.keys)}. "
        "That happens when a spreadsheet has merged cells, so that only a transaction's first line has its id. "
        f"Unmerge them, and fill each id down. If those lines belong to no transaction, add {conditions}."
    )
