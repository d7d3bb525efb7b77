"""From the input and the user's options to the readings that its first rows bear out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from huodist.database.baskets import first_baskets
from huodist.errors import InputError
from huodist.input.guess.first_row import has_header
from huodist.input.guess.guesses import POSSIBLE, RIVAL, Guess
from huodist.input.guess.readings import Reading, completed, new_in, try_reading
from huodist.input.guess.row_baskets import row_guesses
from huodist.input.guess.sales import line_guesses, what_ids_lack
from huodist.input.guess.sample import MOST_ROWS, Sample
from huodist.input.impostors import Impostor
from huodist.input.plan.options import Options

_MOST_TRIALS = 4
_FEW_INVALID = 0.02  # of the lines


@dataclass
class Guesser:
    given: Any
    options: Options
    context: bool = False  # whether to find the customer and the time too, which a run can do without
    rows: int = MOST_ROWS
    objections: list[str] = field(default_factory=list)  # to what looked likely, the likeliest first

    @cached_property
    def sample(self) -> Sample | None:
        return Sample.of(self.given, self.options, self.rows)

    @property
    def can_look(self) -> bool:
        """Whether there is a sample. A run that has its columns isn't to fail for a column that it doesn't use."""
        try:
            return self.sample is not None
        except InputError:
            return False

    def table(self) -> Sample | None:
        """The sample, read again if its header proves to be a row like the others."""
        if self.sample and self.sample.can_lack_header and not has_header(self.sample):
            return Sample.of(self.given, replace(self.options, no_header=True), self.rows)
        return self.sample

    def from_scratch(self) -> list[Reading]:
        """For input that lacks a column which the options need."""
        if not (sample := self.table()):
            return []
        if _is_one_mapping(sample):
            self.objections.append("it is one record. Give a list of them, as pandas does with orient='records'.")
            return []
        readings = self.tried(sample, self.guesses(sample))
        self.objections += what_ids_lack(sample)
        return readings

    def for_values(self) -> list[Reading]:
        """For input whose transaction and item are settled."""
        if not (sample := self.sample):
            return []
        by_row = sample.lists or self.options.item_separator
        found = (row_guesses if by_row else line_guesses)(sample.with_defaults, self.context)
        settled = {"transaction": None, "item_separator": None}
        return self.tried(sample, [replace(guess, keywords=guess.keywords | settled) for guess in found][:1])

    def guesses(self, sample: Sample) -> list[Guess]:
        """The best first."""
        lines, rows = list(line_guesses(sample, self.context)), list(row_guesses(sample, self.context))
        if lines and lines[0].points > POSSIBLE + 0.5:  # any table can be read as attributes
            rows = [guess for guess in rows if guess.keywords.get("format") != "attributes" or guess.points > 3]
        allowed = [guess for guess in rows if self.options.format is None or "format" not in guess.keywords]
        return sorted([*lines, *allowed], key=lambda guess: -guess.points)

    def tried(self, sample: Sample, guesses: list[Guess]) -> list[Reading]:
        """The best guess that holds, and its rival if it has one. A far worse one can't stand in for it."""
        readings: list[Reading] = []
        for guess in guesses[:_MOST_TRIALS]:
            least = readings[0].points - RIVAL if readings else guesses[0].points - RIVAL
            if len(readings) < 2 and guess.points >= least:
                readings += self._try(sample, guess)
        return readings

    def _try(self, sample: Sample, guess: Guess, where: str | None = None) -> Iterator[Reading]:
        if guess.objection:
            self.objections.append(guess.objection)
            return
        headless = sample.options.no_header and guess.keywords.get("format") != "baskets"
        found = new_in({"no_header": headless} | guess.keywords, self.options) | ({"where": where} if where else {})
        for more in ({}, {"skip_invalid": True}):
            try:
                options = completed(self.options, found | more)
                data = try_reading(sample.source(self.given, options), self.options, found | more)
            except InputError as error:
                if isinstance(error, Impostor) and not where:
                    yield from self._try(sample, guess, error.condition)
                    return
                self.objections += [] if more else [str(error)]
                continue
            lost = sum(part.count for part in data.origin.left_out if "number" in part.reason)
            baskets = first_baskets(data, 1, sample.first_id(options))
            merged = sample.wrapped and len(data) == 1 < sample.size and "transaction" not in guess.keywords
            if baskets and not merged and lost <= _FEW_INVALID * data.origin.lines:
                yield Reading(self.given, options, found | more, guess.shape, baskets[0].items, guess.points)
            return


def _is_one_mapping(sample: Sample) -> bool:
    """Whether the input's one record has data for its keys, such as the numbers of rows or of baskets."""
    numbered = [name for name in sample.rows.columns if re.search(r"\d$", name)]
    return len(sample.rows) == 1 and not sample.rows.untyped and len(numbered) == len(sample.rows.columns) > 1
