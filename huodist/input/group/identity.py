"""Which transaction each run of lines belongs to."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from huodist._kernels.group import grouping
from huodist._kernels.group.repeats import mix_in
from huodist._kernels.group.returns import text_keys
from huodist.errors import InputError
from huodist.input.lines.block import NO_TIME, Lines
from huodist.input.parse.cells import TEXT, shown, text_buffers
from huodist.input.parse.ids import unify
from huodist.input.parse.ranking import rank, split
from huodist.model.arrays import Codes, Counts, Flags, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import flat_ids


class TransactionIndex(Frozen):
    """Transactions, ascending by segment and id.

    The lines of a basket that are set aside make transactions of their own, one for each customer that they name.
    """

    runs: list[Codes]  # by block: the transaction of each run
    ids: pa.Array
    segments: Codes | None
    lengths: Codes  # in lines
    aside: Flags | None = None  # None if no transaction is set aside

    @classmethod
    def of(
        cls, blocks: Sequence[Lines], names: Sequence[str], id_examples: Sequence[Sequence[pa.Array]]
    ) -> "TransactionIndex":
        """Number the transactions of the blocks. `names` are the columns of their ids.

        `id_examples` has, by column, a few ids of other ranges, so that the ids get the type that they have everywhere.
        """
        sizes = [block.runs for block in blocks]
        columns = []
        for at, name in enumerate(names or ["of row numbers"]):
            ids, codes = unify([*(block.keys[at] for block in blocks), *(id_examples[at] if id_examples else ())], name)
            columns.append((ids, codes[: sum(sizes)]))
        segment = [rank(*(to_arrow(block.tags["per"]) for block in blocks))] if "per" in blocks[0].tags else []
        (distinct, runs), *others = segment + columns
        parts = [to_arrow(np.arange(len(distinct), dtype=np.int32))] if others else []
        for ids, codes in others:  # each further column splits the transactions so far
            distinct, runs = rank(to_arrow(runs * np.int64(len(ids)) + codes))
            before, own = np.divmod(to_numpy(distinct), max(len(ids), 1))
            parts = [*(part.take(to_arrow(before)) for part in parts), to_arrow(own)]
        fields = [ids.take(part) for (ids, _), part in zip(segment + columns, parts, strict=False)] or [distinct]
        segments = to_numpy(fields.pop(0)) if segment else None
        ids = fields[0] if len(fields) == 1 else pa.StructArray.from_arrays(fields, names=names)
        aside = None
        if any(block.tags["aside"].any() for block in blocks if "aside" in block.tags):
            kinds = np.concatenate([it.tags["aside"] * (it.tags.get("customer", 0) + np.int64(2)) for it in blocks])
            width = int(kinds.max()) + 1
            distinct, runs = rank(to_arrow(runs * np.int64(width) + kinds))
            baskets, kinds = np.divmod(to_numpy(distinct), width)
            ids, segments, aside = (
                ids.take(to_arrow(baskets)),
                None if segments is None else segments[baskets],
                kinds > 0,
            )
        owners = cls(split(runs, sizes), ids, segments, np.zeros(len(ids), np.int32), aside)
        for block, own in zip(blocks, owners.runs, strict=True):
            grouping.count_lines(block.starts, own, owners.lengths)
        return owners

    def empty_baskets(self) -> Flags:
        """The transactions that were given with no line."""
        given = np.zeros(len(self.ids), np.bool_)
        for runs in () if self.lengths.all() else self.runs:
            given[runs] = True
        return given & (self.lengths == 0)

    def customers(self, blocks: Sequence[Lines], customer_ids: pa.Array) -> Codes:
        """The customer of each transaction, or -1. A transaction with two customers is an error."""
        customers = np.full(len(self.ids), -1, np.int32)
        for block, runs in zip(blocks, self.runs, strict=True):
            if (run := grouping.agree(runs, block.tags["customer"], customers)) >= 0:
                first, second = sorted([customers[runs[run]], block.tags["customer"][run]])
                raise InputError(
                    f"Transaction {shown(flat_ids(self.ids), runs[run])} has lines of two customers, "
                    f"{shown(customer_ids, first)} and {shown(customer_ids, second)}, so its id stands for several "
                    "baskets. Name the column that tells them apart, such as the till, the store or the customer, "
                    "with a second --transaction."
                )
        return customers

    def times(self, blocks: Sequence[Lines]) -> Counts:
        """The earliest time among each transaction's lines."""
        before = (
            np.full(len(self.ids), NO_TIME) - 1
        )  # this wraps around, so that a missing time is later than any other
        for block, runs in zip(blocks, self.runs, strict=True):
            np.minimum.at(before, runs, block.tags["time"] - 1)
        return before + 1

    def files(self, blocks: Sequence[Lines]) -> tuple[Codes, bool]:
        """The first file of each transaction, and whether any has lines in another."""
        files = np.full(len(self.ids), -1, np.int32)
        others = [grouping.agree(runs, it.tags["file"], files) for it, runs in zip(blocks, self.runs, strict=True)]
        return files, max(others) >= 0


def id_hashes(ids: pa.Array) -> np.ndarray:
    """A hash of each transaction's id, by which the driver finds the parts of a basket that are in several ranges."""
    hashes = np.zeros(len(ids), np.uint64)
    for column in () if not len(ids) else ids.flatten() if pa.types.is_struct(ids.type) else [ids]:
        if pa.types.is_integer(column.type):
            mix_in(hashes, to_numpy(column).astype(np.int64))
        else:
            texts = column.view(TEXT) if column.type == pa.large_binary() else column.cast(TEXT)
            mix_in(hashes, text_keys(*text_buffers(texts)).view(np.int64))
    return hashes
