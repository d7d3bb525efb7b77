"""From finished partitions to `Transactions`, with their names and their summary."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from huodist._kernels.group.numbering import look_up
from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.input.group.assembly import Assembled
from huodist.input.group.ranges import Ranges
from huodist.input.lines.focus import items_meeting
from huodist.input.lines.names import choose_names, label
from huodist.input.lines.reasons import KEPT, ORDER, UNJOINED
from huodist.input.lines.survey import Survey
from huodist.input.plan.layout import Layout
from huodist.model.arrays import Codes, Flags, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.origin import LeftOut, Origin, added_up
from huodist.runtime.runner import Runner


class Renumbering(Frozen):
    """Gives a partition the codes that leave no gap for an item or a segment that is gone."""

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
    if bits := [stats.items for stats in all_stats if stats.items is not None]:
        item_ids, items = _used(item_ids, np.unpackbits(np.bitwise_or.reduce(bits), count=len(item_ids)) > 0)
    if segment_ids is not None:
        used = np.concatenate([stats.segments for stats in all_stats if stats.segments is not None])
        segment_ids, segments = _used(segment_ids, np.bincount(used, minlength=len(segment_ids)) > 0)

    names, renamed, roles = None, dict[int, tuple[str, ...]](), layout.roles
    if pairs := survey.pairs.get("name"):
        codes = np.concatenate(codebook.items.codes([part.left for part in pairs]))
        names, renamed = choose_names(item_ids, pairs, codes if items is None else np.append(items, -1)[codes])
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
        has_values=bool(layout.factors),
        unnamed_values=layout.doubt,
        renamed=renamed,
        cut_by_item=survey.cut_by_item,
        cut_baskets=done.cut_baskets,
        partly_unread=survey.unread,
        focus_by_line=codebook.marks_focus,
        in_focus=int(meeting["--focus"].sum()) if "--focus" in meeting else None,
        period=(_as_text(min(moments)), _as_text(max(moments))) if moments else None,
        span=(_as_text(survey.span[0]), _as_text(survey.span[1])) if survey.span else None,
        zone=" and ".join(sorted(survey.zones)),
    )
    partitions = tuple(filter(len, done.partitions)) or (done.partitions[0],)
    coded = {"customer": codebook.ids_of("customer"), "per": segment_ids}
    column_ids = {name: ids for name, ids in coded.items() if ids is not None}
    table = ItemTable(item_ids).with_names(names).with_conditions(meeting)
    data = Transactions(partitions, done.decimals, table, column_ids, origin, ranges.scratch)
    return data if items is None and segments is None else data.through("group", Renumbering(items, segments), runner)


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
