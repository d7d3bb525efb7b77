"""SPMF and FIMI text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from huodist._kernels.parse.records import count_lines
from huodist._kernels.parse.spmf import Fault, Parser
from huodist.errors import InputError
from huodist.input.parse.rows import Rows
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.delimited import TableFile, best_header
from huodist.input.readers.source import Block, File
from huodist.input.readers.text import chunks
from huodist.model.arrays import lists_of, to_arrow

_DATA_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*([^\s#%@][^\r\n]*)")
_ITEM_NAME = re.compile(rb"@ITEM=(\d{1,19})=([^\r\n]*)")
_SKIP = "Mend it, or leave such lines out with --skip-invalid"
_FAULTS = {
    Fault.BAD_ITEM: "an item is not a whole number, as SPMF's are. For a table give --format lines, and for "
    "baskets of names --format baskets (with --separator ' ' if spaces part them)",
    Fault.BAD_NUMBER: f"a utility is missing or unreadable. {_SKIP}",
    Fault.BAD_FIELDS: "every line must be like the first, either items:total:utilities or items alone",
    Fault.BAD_COUNT: f"it has not one utility for each item. {_SKIP}",
    Fault.LOW_TOTAL: f"the stated total is below the sum of the utilities. {_SKIP}",
}


class SpmfFile(File):
    """Each line is a row, so a transaction's id is the number of its line."""

    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        texts = chunks(self.location, plan)
        head, line = [], None
        for text in texts:
            head.append(text)
            if line := _DATA_LINE.search(text):
                break
        if line is None:
            return
        if plan.options.format is None and _is_table(head[0], line[1], plan):
            yield from TableFile(self.location).blocks_of(chain(head, texts), plan)
            return
        names = [plan.options.asked("item")[0], *["utility"] * (b":" in line[1])]
        parse = partial(self._parse, plan, self.pick(plan, names), len(names) > 1)
        first = 1
        for text in chain([b"".join(head)], texts):
            lines = count_lines(text)
            yield partial(parse, text, first, lines + 1)
            first += lines

    def _parse(
        self, plan: ReadPlan, picked: dict[str, int], valued: bool, text: bytes, first: int, most_lines: int
    ) -> Rows:
        parser = Parser(text, valued)
        fault = parser.run(most_lines, plan.options.skip_invalid)
        count = len(parser.offsets) - 1
        if fault:
            line = text.splitlines()[count].decode()
            shown = line if len(line) <= 60 else f"{line[:57]}..."
            raise InputError(f"{self.location}, row {first + count} ({shown!r}): {_FAULTS[fault]}.")
        listed = parser.items >= 0
        cells = [to_arrow(parser.items, None if listed.all() else listed), to_arrow(parser.values)]
        columns = {
            name: lists_of(parser.offsets, cells[at], np.diff(parser.offsets) > 0) for name, at in picked.items()
        }
        labels = {int(item): name.decode().strip() for item, name in _ITEM_NAME.findall(text) if name.strip()}
        return replace(self.rows(plan, columns, first, count), labels=labels)


def _is_table(text: bytes, first_line: bytes, plan: ReadPlan) -> bool:
    """Spreadsheets also save tables as .txt."""
    if plan.options.no_header or re.match(rb"\D.*[\t;|,]", first_line):
        return True
    if re.fullmatch(rb"[\d\s:.-]+", first_line):
        return False
    header = best_header(text, plan)[1]
    return header is not None and header.matches > 1
