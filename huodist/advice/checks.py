"""What in the data could mislead a search, and is worth a look before one."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.database.profile import Profile
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.input.lines.reasons import MATCHED, UNMATCHED
from huodist.measures.evaluator import Evaluator
from huodist.model.arrays import Counts, Floats, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_text
from huodist.model.origin import Origin
from huodist.model.patterns import Patterns
from huodist.model.text import counted, listed, shortened
from huodist.runtime.runner import Runner

_EXAMPLES = 5
_RETURNS = ("returns", "credit notes")  # how their reasons for being left out begin
_TELLING_SUPPORT = 5  # an item that was bought less often has no habit
_RARE, _FEW = 0.01, 100  # an item is rare under both this part of the transactions and this number


class Check(Frozen):
    """Something to look at, with its largest cases. All its text is safe to show."""

    topic: str  # "top items", "all rare", "bought alone", "letter case", "several names", "worth 0" or "returns"
    finding: str
    examples: tuple[str, ...] = ()
    advice: str = ""


def checks(scope: Scope, profile: Profile, value: float | None, runner: Runner) -> tuple[Check, ...]:
    """`value` is that of all the transactions, if they have values."""
    data, supports = scope.data, profile.supports
    return (
        *(_top_by_support(data, supports) if value is None else _top_by_value(scope, profile.values, runner)),
        *_all_rare(data, supports),
        *_bought_alone(data, supports, profile.alone),
        *_letter_case(data, supports),
        *_several_names(data, supports),
        *(() if value is None else _worthless(profile)),
        *_returns(data, value or 0),
    )


def amount(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if value == 0 or 0.01 <= abs(value) < 1e15 else f"{value:.3g}"


def _top_by_value(scope: Scope, values: Floats, runner: Runner) -> Iterator[Check]:
    data = scope.data
    top, whole = _largest(values), float(data.amounts.positive)
    singles = Patterns(np.arange(len(top) + 1), top.astype(np.int32), np.zeros_like(top), np.zeros(len(top)))
    largest = Evaluator(scope).measure(singles, ["largest_transaction"], runner)["largest_transaction"]
    examples = [
        f"{_label(data, item)}: {amount(values[item] / data.unit)}, {values[item] / whole:.1%}"
        + (f" ({part:.0%} of it in one transaction)" if (part or 0) > 0.5 else "")
        for item, part in zip(top, largest.to_pylist(), strict=True)
    ]
    if examples:
        advice = "If one is no product, such as postage, leave its lines out with --where."
        yield Check("top items", "The top items by value, with their part of all", tuple(examples), advice)


def _top_by_support(data: Transactions, supports: Counts) -> Iterator[Check]:
    examples = [
        f"{_label(data, item)}: in {supports[item] / len(data):.1%} of the transactions" for item in _largest(supports)
    ]
    advice = "An item that is in most transactions joins most patterns. --exclude leaves it out."
    yield Check("top items", "The most frequent items", tuple(examples), advice)


def _all_rare(data: Transactions, supports: Counts) -> Iterator[Check]:
    if 0 < (most := int(supports.max(initial=0))) < min(_RARE * len(data), _FEW):
        yield Check(
            "all rare",
            f"No item is in more than {counted(most, 'transactions')}",
            advice="Few sets of items will repeat. If they have categories, --level COLUMN mines those.",
        )


def _bought_alone(data: Transactions, supports: Counts, alone: Counts) -> Iterator[Check]:
    alone = alone * ((2 * alone > supports) & (supports >= _TELLING_SUPPORT))
    if count := int(np.count_nonzero(alone)):
        yield Check(
            "bought alone",
            f"{counted(count, 'items')} usually bought alone",
            tuple(
                f"{_label(data, item)}: alone in {alone[item]:,} of {supports[item]:,} transactions"
                for item in _largest(alone)
            ),
            "Alone, an item has an occupancy of 100%. --min-length 2 asks for bundles.",
        )


def _letter_case(data: Transactions, supports: Counts) -> Iterator[Check]:
    if not is_text(data.item_ids.type):
        return
    lower = pc.utf8_lower(pc.utf8_normalize(data.item_ids.cast(pa.string()), "NFKD"))  # é can be one character or two
    folded = to_numpy(lower.dictionary_encode().indices)
    spellings = np.bincount(folded, supports > 0)
    uses = np.bincount(folded, supports) * (spellings > 1)
    if count := int(spellings[spellings > 1].sum()):
        groups = (np.flatnonzero((folded == group) & (supports > 0)) for group in _largest(uses))
        yield Check(
            "letter case",
            f"{count:,} ids that differ from another only in letter case or Unicode form",
            tuple(_quoted(data.item_ids.take(to_arrow(group)).to_pylist()) for group in groups),
            "They count as different items. If they are not, give them one spelling in the data.",
        )


def _several_names(data: Transactions, supports: Counts) -> Iterator[Check]:
    renamed = data.origin.renamed
    uses = np.zeros_like(supports)
    uses[list(renamed)] = supports[list(renamed)]
    if count := int(np.count_nonzero(uses)):
        yield Check(
            "several names",
            f"{counted(count, 'ids')} with several names",
            tuple(f"{_id(data, item)}: {_quoted(renamed[item])}" for item in _largest(uses)),
            "Each is shown by its most frequent name. Make sure that it is one product.",
        )


def _worthless(profile: Profile) -> Iterator[Check]:
    if profile.worthless:
        ids = list(map(str, profile.worthless_ids))
        yield Check(
            "worth 0",
            f"{counted(profile.worthless, 'transactions')} worth 0",
            (("such as " if profile.worthless > len(ids) else "") + listed([shortened(id, 40) for id in ids]),),
            "They count for support, with a share of 0. --where can leave out their lines.",
        )


def _returns(data: Transactions, sales: float) -> Iterator[Check]:
    parts = [part for part in data.origin.left_out if part.reason.startswith(_RETURNS) and part.count]
    value = sum(abs(part.value or 0) for part in parts)
    if value and sales > 0:
        yield Check(
            "returns",
            f"Returns worth {amount(value)}, or {value / sales:.1%} of the value",
            advice=_returns_advice(data.origin, {part.reason for part in parts}),
        )


def _returns_advice(origin: Origin, reasons: set[str]) -> str:
    if reasons == {MATCHED}:
        return "They are left out, and so are the sales that they cancel."
    if UNMATCHED not in reasons:
        return "They are left out. A sale still counts if its return wasn't matched with it."
    more = "" if "customer" in origin.columns else " With --customer, more of them find their sales."
    return f"They are left out. Where one found no sale to cancel, that sale still counts if it is in the data.{more}"


def _largest(values: np.ndarray) -> Counts:
    """The positions of the few highest values that are above 0."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:_EXAMPLES]]


def _id(data: Transactions, item: int) -> str:
    return shortened(str(data.item_ids[item].as_py()), 40)


def _label(data: Transactions, item: int) -> str:
    name = _id(data, item) if data.names is None else shortened(data.names[item].as_py(), 40)
    return name if name == _id(data, item) else f"{name} ({_id(data, item)})"


def _quoted(texts: Sequence[str]) -> str:
    return listed([f'"{shortened(text, 36)}"' for text in texts], 3)
