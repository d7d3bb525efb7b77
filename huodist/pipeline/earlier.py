"""Whether a folder that an earlier release finished answers this job, judged by what its result records."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

from huodist.database.scope import scopes
from huodist.database.transactions import Transactions
from huodist.measures.filters import flag_of
from huodist.pipeline.miner import Miner
from huodist.results.finished import Folder
from huodist.runtime.runner import Runner

_SHOWN_BY = {"--details": "lift", "--per": "segment"}  # options that leave no record but a column


def differences(miner: Miner, data: Transactions, runner: Runner, folder: Folder) -> list[str]:
    about, stored, asked = folder.about, folder.schema.names, miner.schema(next(iter(scopes(data, runner)))).names
    if about.kind != miner.kind:
        return ["the command"]
    before, now = about.options | {"by": about.by}, miner.given | {"by": miner.by}
    return [
        *(["the input"] if (about.transactions, about.items) != (len(data), len(data.item_ids)) else []),
        *(flag_of(name) for name in now | before if _value(now.get(name)) != _value(before.get(name))),
        *(flag for flag, column in _SHOWN_BY.items() if (column in stored) != (column in asked)),
    ]


def _value(given: Any) -> Any:
    """The same for 0.3, "0.3" and "30%", and for a list in any order."""
    if isinstance(given, list):
        return sorted(given)
    with suppress(ValueError):
        return Fraction(str(given).removesuffix("%")) / (100 if str(given).endswith("%") else 1)
    return given
