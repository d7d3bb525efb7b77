"""What would mislead a reader of some rows, and the option that deals with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from huodist.display.best import OVERLAP
from huodist.display.wording import Row
from huodist.model.about import About
from huodist.model.frozen import Frozen
from huodist.model.text import listed, shell_word

_FEWEST_ROWS = 5  # among fewer rows, a common item or a near-copy is not worth a caution
_SIGNIFICANCE = 0.05


class Caution(Frozen):
    finding: str
    option: str
    effect: str  # completes a sentence that starts with the option


def cautions_for(rows: Sequence[Row], distinct: int, about: About) -> list[Caution]:
    """The cautions for these rows, which are shown numbered from 1. `distinct` counts their distinct bundles."""
    bundles = [row for row in rows if len(row.items) > 1]
    on_rows = [*_one_transaction(rows, about), *_one_customer(rows), *_chance(rows, about)]
    if not about.ranked:  # the user chose these rows, and `evaluate` has none of the options
        command = "rules" if about.kind == "rules" else "mine"
        return [replace(caution, option=f"{command} {caution.option}") for caution in on_rows]
    return [*_common_item(bundles, about), *_near_copies(len(bundles), distinct, about), *on_rows]


def _common_item(bundles: Sequence[Row], about: About) -> Iterator[Caution]:
    asked = {str(item) for key in ("include", "antecedent", "consequent") for item in about.given(key)}
    uses = Counter(item for row in bundles for item in row.items if asked.isdisjoint((item.id, item.label)))
    count = max(uses.values(), default=0)
    if len(bundles) >= _FEWEST_ROWS and count > len(bundles) / 2:
        common = [item for item, used in uses.most_common(3) if used == count]
        verb, them = ("is", "it") if len(common) == 1 else ("are each", "them")
        yield Caution(
            f"{listed([item.label for item in common])} {verb} in {count} of these {len(bundles)} "
            f"{'rules' if about.kind == 'rules' else 'bundles'}.",
            " ".join(f"--exclude {shell_word(item.id)}" for item in common),
            f"shows what goes together without {them}",
        )


def _near_copies(bundles: int, distinct: int, about: About) -> Iterator[Caution]:
    unfiltered = about.kind == "patterns" and not about.given("max_overlap")
    if unfiltered and bundles >= _FEWEST_ROWS and distinct <= bundles / 2:
        yield Caution(
            f"{bundles - distinct} of these {bundles} bundles are near-copies of a better one.",
            f"--max-overlap {float(OVERLAP)}",
            "keeps the distinct ones",
        )


def _one_transaction(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    if about.origin.has_values and (numbers := _above_half(rows, "largest_transaction")):
        finding = f"One transaction supplies over half of the utility of {_rows(numbers)}."
        if about.by == "utility":
            yield Caution(finding, "--by occupancy", "gives every transaction the same weight")
        elif (support := max(rows[number - 1].values["support"] for number in numbers)) != about.transactions:
            yield Caution(finding, f"--min-support {support + 1}", "asks for more transactions")


def _one_customer(rows: Sequence[Row]) -> Iterator[Caution]:
    habits = _above_half(rows, "largest_customer")
    anonymous = [
        number for number, row in enumerate(rows, 1) if row.values.get("customers") in (0, 1) and row.values["support"]
    ]
    if numbers := sorted({*habits, *anonymous}):
        who = "One customer" if numbers == habits else "One customer, or none that is known,"
        customers = max(rows[number - 1].values["customers"] for number in numbers)
        yield Caution(
            f"{who} supplies over half of {_rows(numbers)}.",
            f"--min-customers {max(customers + 1, 2)}",
            "asks for more customers",
        )


def _chance(rows: Sequence[Row], about: About) -> Iterator[Caution]:
    doubts = [row.values.get("p_value") if row.values["support"] else None for row in rows]
    numbers = [number for number, doubt in enumerate(doubts, 1) if doubt is not None and doubt > _SIGNIFICANCE]
    if numbers and not about.given("significance"):
        yield Caution(
            f"In baskets of their size, {_rows(numbers)} could be chance.",
            f"--significance {_SIGNIFICANCE}",
            "keeps what beats chance",
        )


def _above_half(rows: Sequence[Row], share: str) -> list[int]:
    return [number for number, row in enumerate(rows, 1) if (row.values.get(share) or 0) > 0.5]


def _rows(numbers: list[int]) -> str:
    return f"{'no.' if len(numbers) == 1 else 'nos.'} {listed(list(map(str, numbers)), 8)}"
