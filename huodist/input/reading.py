"""A whole read, from top to bottom."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.input.group.assembly import assemble
from huodist.input.parse.amounts import settle_marks
from huodist.input.plan.options import Options
from huodist.input.planning import plan_reading
from huodist.input.sources import open_sources
from huodist.input.tasks import read_lines
from huodist.model.origin import Origin
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.storage.versions import unchanged


def read_transactions(given: Any, options: Options, runner: Runner) -> Transactions:
    with phase("read"), ExitStack() as stack:
        sources, paths = open_sources(given, options, runner.local.cores)
        stack.enter_context(unchanged(source.location for source in sources))
        plan, joined = plan_reading(sources, options)
        origin = Origin(sources=(*paths, *joined))
        if plan.layout is None:
            return _nothing(origin)
        blocks = read_lines(sources, plan, runner)
        if marks := settle_marks(spelling for block in blocks for spelling in block.spellings):
            blocks.clear()
            blocks = read_lines(sources, replace(plan, marks=marks), runner)
        return assemble(blocks, plan.layout, options, origin, runner.local)


def _nothing(origin: Origin) -> Transactions:
    ids = pa.nulls(0, pa.int64())
    return Transactions(
        (Partition(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), ids),), 0, ids, origin=origin
    )
