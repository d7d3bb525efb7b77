"""From the input and the user's options to the readings that its first rows bear out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from huodist.database.baskets import first_baskets
from huodist.errors import InputError
from huodist.input.guess.cells import item_separator
from huodist.input.guess.guesses import LIKELY, PLAIN, RIVAL, Guess
from huodist.input.guess.sales import items_within, line_guesses
from huodist.input.guess.sample import MOST_ROWS, Sample
from huodist.input.guess.tables import has_header, row_guesses
from huodist.input.guess.trial import Reading, completed, new_in, try_reading, without_defaults
from huodist.input.plan.options import Options

_MOST_TRIALS = 4
_FEW_INVALID = 0.02  # of the lines


@dataclass
class Search:
    """`context` also asks for the items' names, the customer and the time, which a run can do without."""

    given: Any
    options: Options
    context: bool = False
    rows: int = MOST_ROWS
    failures: list[InputError] = field(default_factory=list)  # of the guesses that were tried, the best first

    def from_scratch(self) -> list[Reading]:
        """For input that lacks a column which the options need."""
        sample = self._with_header_or_not()
        return self._tried(sample, self._guesses(sample)) if sample else []

    def for_values(self) -> list[Reading]:
        """For input whose transaction and item are settled."""
        if not (sample := self._sample):
            return []
        settled = _pinned(sample)
        found = row_guesses(settled, self.context) if sample.lists else line_guesses(settled, self.context)
        guesses = [replace(each, keywords=each.keywords | {"item_separator": None}) for each in found]
        return self._tried(sample, guesses[:1])

    def against_defaults(self) -> list[Reading]:
        """Better readings than by the columns that are called `transaction` and `item`, if those would misread."""
        sample = self._sample
        if not sample or sample.lists or _defaults_hold(sample):
            return []
        usual = _pinned(sample).options.columns
        better = [guess for guess in self._guesses(sample) if guess.points >= PLAIN - 1]
        if not better or not _departs(better[0], usual):
            return []
        return self._tried(sample, better)

    def against_baskets(self) -> list[Reading]:
        """Readings of a table that `--format baskets` would take for baskets, header and all."""
        at = self.options.command.index("--format") if "--format" in self.options.command else None
        command = self.options.command if at is None else self.options.command[:at] + self.options.command[at + 2 :]
        search = replace(self, options=replace(self.options, format=None, no_header=False, command=command))
        sample = None
        with suppress(InputError):  # then it is no table
            sample = search._with_header_or_not()
        guesses = search._guesses(sample) if sample else []
        if not sample or not guesses or not _is_surely_table(guesses[0], sample):
            return []
        return search._tried(sample, guesses[:1])

    @cached_property
    def _sample(self) -> Sample | None:
        return Sample.of(self.given, self.options, self.rows)

    def _with_header_or_not(self) -> Sample | None:
        if self._sample is None:
            return None
        if self._sample.can_lack_header and not has_header(self._sample):
            return Sample.of(self.given, replace(self.options, no_header=True), self.rows)
        return self._sample

    def _guesses(self, sample: Sample) -> list[Guess]:
        guesses = [*line_guesses(sample, self.context), *row_guesses(sample, self.context)]
        allowed = [each for each in guesses if self.options.format is None or "format" not in each.keywords]
        return sorted(allowed, key=lambda guess: -guess.points)

    def _tried(self, sample: Sample, guesses: list[Guess]) -> list[Reading]:
        """The best guess that holds, and its rival if it has one. A far worse one can't stand in for it."""
        readings: list[Reading] = []
        for guess in guesses[:_MOST_TRIALS]:
            least = readings[0].points - RIVAL if readings else guesses[0].points - 2 * RIVAL
            if len(readings) < 2 and guess.points >= least:
                readings += self._try(sample, guess)
        return readings

    def _try(self, sample: Sample, guess: Guess) -> Iterator[Reading]:
        headless = sample.options.no_header and guess.keywords.get("format") != "baskets"
        found = without_defaults(new_in(guess.keywords | {"no_header": headless}, self.options))
        for more in ({}, {"skip_invalid": True}):
            try:
                options = completed(self.options, found | more)
                data = try_reading(sample.source(self.given, options), options)
            except InputError as error:
                self.failures += [] if more else [error]
                continue
            lost = sum(part.count for part in data.origin.left_out if "number" in part.reason)
            if baskets := lost <= _FEW_INVALID * data.origin.lines and first_baskets(data, 1, sample.first_id(options)):
                yield Reading(self.given, options, found | more, guess.shape, baskets[0].items, guess.points)
            return


def _pinned(sample: Sample) -> Sample:
    """With the default columns of the transaction and the item as if the user had named them."""
    defaults = {role: (name,) for role in ("transaction", "item") if (name := sample.spelled(role))}
    return replace(sample, options=replace(sample.options, columns=defaults | sample.options.columns))


def _defaults_hold(sample: Sample) -> bool:
    key, item = (_pinned(sample).named(role) for role in ("transaction", "item"))
    if not key or not item or ("item" not in sample.options.columns and item_separator(item)):
        return not key or not item
    a_kind = "transaction" not in sample.options.columns and not key.is_code and key.distinct < 5
    fitting = [field.name for field, _ in items_within(key, sample, sure=True)]
    return key.repeats and not a_kind and item.name in fitting


def _departs(guess: Guess, usual: dict[str, tuple[str, ...]]) -> bool:
    """Whether it reads other baskets, on better grounds than that a customer came back."""
    keywords = guess.keywords
    if keywords.get("item_separator") or keywords.get("format") == "wide":
        return True
    if "format" in keywords or len(keywords.get("transaction", ())) != 1:
        return False
    return guess.points >= PLAIN - 0.1 and (keywords["transaction"], (keywords["item"],)) != (
        usual.get("transaction"),
        usual.get("item"),
    )


def _is_surely_table(guess: Guess, sample: Sample) -> bool:
    """Rows of baskets can pass for attributes, or for lines. But they hold no times, no prices and no header."""
    if guess.keywords.get("format") == "baskets":
        return False
    if sample.options.no_header:
        return guess.points >= LIKELY and any(field.is_time or field.kind == "amount" for field in sample.fields)
    return guess.points > LIKELY
