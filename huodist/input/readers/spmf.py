"""SPMF, PAMI and FIMI text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from huodist._kernels.input.records import count_lines, starts_a_line
from huodist._kernels.input.spmf import Fault, Parser
from huodist.errors import InputError
from huodist.input.cells.arrow import Rows, only_where, text_array
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.source import RowLoader
from huodist.input.readers.text import TableFile, TextFile, best_header, chunks
from huodist.model.arrays import lists_of, to_arrow
from huodist.model.frozen import Frozen
from huodist.model.rows import EMPTY_BASKET_LINE

_DATA_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*([^\s#%@][^\r\n]*)")
_ITEM_NAME = re.compile(rb"@ITEM=(\d{1,19})=([^\r\n]*)")
_UTILITY_LINE = re.compile(rb"(?:\d+:)?[^:]+:[ \t]*-?[\d.]+[ \t]*:[-\d. \t]+(?::[\d \t]+)?")
_HEAD_LINES = 200
_TIMED_LINES = 10
_SKIP = "Mend it, or leave such lines out with --skip-invalid"
_FAULTS = {
    Fault.BAD_ITEM: "this is no line of SPMF's items. For a table give --format lines, for a basket on each line "
    "--format baskets, and for names that spaces part --format spmf",
    Fault.BAD_NUMBER: f"a utility is missing or unreadable. {_SKIP}",
    Fault.BAD_FIELDS: "every line must be like the first: items alone or items:total:utilities, with a time or without",
    Fault.BAD_COUNT: f"it has not one utility for each item. {_SKIP}",
    Fault.LOW_TOTAL: f"the stated total is below the sum of the utilities. {_SKIP}",
    Fault.BAD_TIME: "its time is not one number",
}


class _Dialect(Frozen):
    """How a file's lines are written, as its first ones show."""

    valued: bool  # whether the lines have utilities
    timed: bool  # whether a time ends the line
    time_first: bool  # whether a time starts the line, as PAMI writes it
    tabbed: bool  # whether only tabs separate the items, so that a name can hold a space
    takes_names: bool  # whether a word is an item, and not a sign that this is other text

    @classmethod
    def of(cls, lines: list[bytes], options: Options) -> "_Dialect":
        first, words = lines[0], [line.split() for line in lines]
        valued = b":" in first
        tabbed = any(b"\t" in field.strip() for line in lines for field in line.split(b":")[:2])
        mark = b"\t" if tabbed else None
        time_first = _starts_with_time(
            [[field.strip().split(mark) for field in line.split(b":")] for line in lines], tabbed
        )
        timed = first.count(b":") > 2 if valued else bool(re.fullmatch(rb"[^|]* [^|]*\|[ \t]*\d+\s*", first))
        worded = any(re.search(rb"[^\d\s|-]", word) for word in words[0])
        recurring = not set(words[0]).isdisjoint(chain.from_iterable(words[1:]))  # a header's words would not recur
        return cls(
            valued,
            timed and not time_first,
            time_first,
            tabbed,
            valued or options.format == "spmf" or b"-1" in words[0] or (worded and recurring),
        )


def _starts_with_time(lines: list[list[list[bytes]]], tabbed: bool) -> bool:
    """Whether the lines, each as the words of its fields, are those of PAMI's temporal files."""
    if not all(line[0] and line[0][0].isdigit() and len(line) == len(lines[0]) for line in lines):
        return False
    if len(lines[0]) == 4:  # time:items:total:values, unless it is items:total:values:time
        fits = all(len(time) == len(total) == 1 and len(items) == len(values) for time, items, total, values in lines)
        return (
            fits
            and (any(len(line[1]) > 1 for line in lines) or any(line[1] != line[2] for line in lines))
            and all(len(line[1]) > 1 or line[2] == line[3] for line in lines)
        )
    if len(lines[0]) == 3:
        return len(lines) > 1 and all(len(items) == len(values) + 1 for items, _, values in lines)
    times = [int(line[0][0][:19]) for line in lines]  # sorted lines can ascend too, but not by 1 each time
    return tabbed and len(lines) >= _TIMED_LINES and times == list(range(times[0], times[0] + len(times)))


class SpmfFile(TextFile):
    """Each line is a row, so a transaction's id is the number of its line."""

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        texts = chunks(self.location, plan)
        head, lines = [], []
        for text in texts:
            head.append(text)
            if lines := [line[1] for line in islice(_DATA_LINE.finditer(text), _HEAD_LINES)]:
                break
        if not lines:
            return
        if plan.options.format is None and _is_table(head[0], lines[0], plan):
            yield from TableFile(self.location, self.part).blocks(plan)
            return
        dialect = _Dialect.of(lines, plan.options)
        names = [
            plan.options.asked("item")[0],
            *["utility"] * dialect.valued,
            *["time"] * (dialect.timed or dialect.time_first),
        ]
        parse = partial(self._parse, plan, {name: names[at] for name, at in self.pick(plan, names).items()}, dialect)
        first = 1
        for text in chunks(self.location, plan, self.part) if self.part else chain([b"".join(head)], texts):
            count = count_lines(text)
            yield partial(parse, text, first, count + 1)
            first += count

    def _parse(
        self, plan: ReadPlan, picked: dict[str, str], dialect: _Dialect, text: bytes, first: int, most_lines: int
    ) -> Rows:
        for named in (False, True):
            parser = Parser(text, dialect.valued, dialect.timed, dialect.time_first, named, dialect.tabbed)
            fault = parser.run(most_lines, plan.options.skip_invalid)
            if fault != Fault.BAD_ITEM or not dialect.takes_names:
                break
        count = len(parser.offsets) - 1
        if fault:
            line = text.splitlines()[count].decode()
            shown = line if len(line) <= 60 else f"{line[:57]}..."
            raise InputError(f"{self.location}, row {first + count} ({shown!r}): {_FAULTS[fault]}.")
        given = np.diff(parser.offsets) > 0  # a blank line is no transaction
        if starts_a_line(text, empty := EMPTY_BASKET_LINE.encode()):
            given |= np.array(text.splitlines()[:count], object) == empty
        lists = partial(lists_of, parser.offsets, valid=given)
        cells = {
            "utility": lists(to_arrow(parser.values)) if dialect.valued else None,
            "time": _times(parser.times),
            (item := plan.options.asked("item")[0]): lists(_items(parser, named)),
        }
        rows = self.rows(plan, {name: cells[own] for name, own in picked.items()}, first, count)
        names = _ITEM_NAME.findall(text) if b"@" in text else []
        labels = {int(item): name.decode().strip() for item, name in names if name.strip()}
        return replace(rows, labels=labels, untyped=rows.untyped | {item} if named else rows.untyped)


def _items(parser: Parser, named: bool) -> pa.Array:
    listed = parser.items >= 0
    if not named:
        return to_arrow(parser.items, None if listed.all() else listed)
    ends = np.append(0, parser.items)
    return only_where(text_array(ends if listed.all() else np.maximum.accumulate(ends), parser.names), listed)


def _times(times: np.ndarray) -> pa.Array:
    known = ~np.isnan(times)
    whole = np.where(known, times, 0).clip(-(2**62), 2**62).astype(np.int64)
    return to_arrow(whole if (whole == times)[known].all() else times, known)


def _is_table(text: bytes, first_line: bytes, plan: ReadPlan) -> bool:
    """Whether the text is a delimited table, which spreadsheets also save as .txt."""
    if plan.options.no_header:
        return True
    if _UTILITY_LINE.fullmatch(first_line) or re.fullmatch(rb"[\d\s:.-]+|.*\s-1\s+-2\s*", first_line):
        return False
    if re.match(rb"\D.*[\t;|,]", first_line):
        return True
    header = best_header(text, plan)[1]
    return header is not None and header.matches > 1
