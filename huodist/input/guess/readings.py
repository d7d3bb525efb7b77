"""The readings that the first rows bear out: options that are completed for a command, and advice for an error."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from huodist.database.transactions import Transactions, first_baskets
from huodist.errors import InputError
from huodist.input.columns import MissingColumns, folded
from huodist.input.guess.candidates import (
    LIKELY,
    PLAIN,
    POSSIBLE,
    RIVAL,
    Guess,
    Keywords,
    is_total,
    line_guesses,
    row_guesses,
    what_ids_lack,
)
from huodist.input.guess.evidence import MOST_ROWS, Field, Head, Sample, has_header, is_known, item_separator, says
from huodist.input.options import DEFAULT_COLUMNS, ON_ITEMS, ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources, reusable
from huodist.input.readers.source import Source
from huodist.input.reading import Impostor, first_of, plan_reading, read_transactions, refuse_impostors
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.model.text import listed, shell_line, shortened
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import Threads

# ----------------------------------------------------------------------------------------------------------------------
# A reading of the input, and the trial that a guess must pass to become one.

_ORDER = ("format", "no_header", *ROLES)


class Reading(Frozen):
    """A way to read some input."""

    source: Any  # the input, in a form that can be read again
    options: Options  # the user's, and those that were found
    found: Keywords  # only the latter, as `huodist.read` takes them
    shape: str = ""  # in words, such as "a basket on each line"
    basket: tuple[str, ...] = ()  # the items of the first
    points: float = 0

    def __str__(self) -> str:
        return f"{self.shape}, with {shell_line(self.flags) if self.options.command else self.keywords}"

    @property
    def flags(self) -> list[str]:
        """The options that were found, as the words of a command."""
        return as_flags(self.found)

    @property
    def keywords(self) -> str:
        """The options that were found, as they are typed in Python."""
        return _keywords(self.found)

    @property
    def call(self) -> str:
        """The user's whole command with this reading, or in Python the call of `read`."""
        named = {role: names[0] if len(names) == 1 else list(names) for role, names in self.options.columns.items()}
        every = _in_order(named | self.found)
        if self.options.command:
            return shell_line([*self.options.command, *as_flags(every)])
        return f"huodist.read(..., {_keywords(every)})"


def _in_order(keywords: Keywords) -> Keywords:
    return dict(sorted(keywords.items(), key=lambda pair: (*_ORDER, pair[0]).index(pair[0])))


def as_flags(keywords: Keywords) -> list[str]:
    words = []
    for name, value in keywords.items():
        for part in value if isinstance(value, list) else [value]:
            words += [flag_of(name), *([] if part is True else [part])]
    return words


def _keywords(keywords: Keywords) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())


def new_in(keywords: Keywords, options: Options) -> Keywords:
    """The keywords that add something: what the user gave stands, and a default needs no flag."""
    found = {}
    for name, value in _in_order(keywords).items():
        if value and not (name in options.columns if name in ROLES else getattr(options, name)):
            values = [_on_one_line(each) for each in value] if isinstance(value, tuple) else [value]
            found[name] = values if len(values) > 1 else _on_one_line(values[0]) if name in ROLES else values[0]
    return _without_defaults(found)


def _without_defaults(found: Keywords) -> Keywords:
    default = {role for role in DEFAULT_COLUMNS if folded(str(found.get(role))) == role}
    if not {"quantity", "price"} <= default and "utility" not in default:  # alone, they could be in doubt
        default -= {"quantity", "price"}
    return {name: value for name, value in found.items() if name not in default}


def _on_one_line(name: str) -> str:
    return name if name.isprintable() else " ".join(name.split())


def completed(options: Options, found: Keywords) -> Options:
    more = Options.of(**{"format": options.format} | found)
    changes = {name: getattr(more, name) for name in found if name not in ROLES}
    changes |= {"columns": options.columns | more.columns, "where": options.where + more.where}
    return replace(options, **changes)


def try_reading(source: Source, options: Options, found: Keywords) -> Transactions:
    """The first rows as a run would read them. What the user gave to choose among the rows has no say."""
    choices: dict[str, Any] = dict.fromkeys(("where", *ON_ITEMS), ())
    options = completed(replace(options, **choices, min_basket_items=None), found)
    with watching(Watcher()):
        data = read_transactions(source, options, Threads(1, scratch=options.scratch))
    refuse_impostors(data, first_of(data), options)
    return data


# ----------------------------------------------------------------------------------------------------------------------
# From the input and the user's options to the readings that its first rows bear out.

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


# ----------------------------------------------------------------------------------------------------------------------
# Options that a run accepts, and that would misread this input.

_LEAST_ROWS = 4
_GLANCE = 100  # lines
_WIDEST = 500  # cells of a header


def against_default_names(guesser: Guesser) -> list[Reading]:
    """Better readings, if the columns that are called `transaction` and `item` plainly hold something else."""
    sample = guesser.sample
    if not sample or sample.lists or sample.size < _LEAST_ROWS:
        return []
    key, item = (sample.with_defaults.named(role) for role in ("transaction", "item"))
    if not key or not item or not (faults := _faults(key, item, sample)):
        return []
    better = [guess for guess in guesser.guesses(sample) if guess.points >= PLAIN - 1]
    return guesser.tried(sample, better) if better and _mends(better[0], faults, key, item) else []


def _faults(key: Field, item: Field, sample: Sample) -> set[str]:
    """The options whose defaults don't fit."""
    options = sample.options
    a_kind = key.distinct < 5 and key.share(r"^\pL{3}[\pL ]*$") == 1  # such as cash or card
    faults = {
        "transaction": a_kind or not key.repeats,
        "item": key.is_numbered_by(item),
        "item_separator": "item" not in options.columns and not options.item_separator and item_separator(item),
        "format": not options.columns and not key.repeats,
    }
    return {name for name, fault in faults.items() if fault and name not in options.columns}


def _mends(guess: Guess, faults: set[str], key: Field, item: Field) -> bool:
    """That a customer came back is too weak a ground: another transaction must be named as one."""
    keywords = guess.keywords
    named = keywords.get("transaction") or key.names
    other, *more = [named] if isinstance(named, str) else named
    mended = {
        "transaction": other != key.name and not more and says(other, "transaction") >= 2.5 and "item" in keywords,
        "item": keywords.get("item", item.name) != item.name,
        "item_separator": keywords.get("item_separator") and keywords["item"] == item.name,
        "format": keywords.get("format") == "wide",
    }
    return any(map(mended.get, faults))


def against_reused_ids(guesser: Guesser) -> list[Reading]:
    """A better reading, if each shop or each day has its own numbers in the column that is called `transaction`."""
    sample = guesser.sample
    if not sample or sample.lists or {"transaction", "per"} & guesser.options.columns.keys():
        return []
    best = guesser.guesses(sample)[:1]
    names = list(best[0].keywords.get("transaction", ())) if best else []
    return guesser.tried(sample, best) if len(names) > 1 and names[0] == sample.spelled("transaction") else []


def against_default_values(guesser: Guesser) -> list[Reading]:
    """A better reading, if the column that is called `utility` or `price` has the total of each transaction."""
    sample, options = guesser.sample, guesser.options
    if options.no_values or {"utility", "price"} & options.columns.keys():
        return []
    if not sample or not (name := sample.spelled("utility") or sample.spelled("price")):
        return []
    key, item = (sample.with_defaults.named(role) for role in ("transaction", "item"))
    return guesser.for_values() if key and item and is_total(sample.field([name]), key, item, least=10) else []


def against_baskets(guesser: Guesser) -> list[Reading]:
    """Readings of a table that `--format baskets` would take for baskets, header and all."""
    if not _could_be_table(guesser):
        return []
    words = list(guesser.options.command)
    if "--format" in words:
        del words[words.index("--format") : words.index("--format") + 2]
    guesser = replace(guesser, options=replace(guesser.options, format=None, no_header=False, command=tuple(words)))
    with suppress(InputError):  # then it is no table
        sample = guesser.table()
        guesses = guesser.guesses(sample) if sample else []
        if sample and guesses and _is_surely_table(guesses[0], sample):
            return guesser.tried(sample, guesses[:1])
    return []


def _could_be_table(guesser: Guesser) -> bool:
    """Most files of baskets show at a glance: their lines differ in length, and the first names no columns."""
    rows = Head(guesser.given, guesser.options, 0).sample(ReadPlan(guesser.options))
    if not rows or not rows.separator:
        return False
    baskets = [basket for basket in next(iter(rows.columns.values()))[:_GLANCE].to_pylist() if basket]
    lengths = Counter(map(len, baskets))
    named = (
        len(baskets) > 1
        and len(baskets[0]) < _WIDEST
        and any(is_known(cell) or says(cell, "item") for cell in baskets[0])
    )
    return named or max(lengths.values(), default=0) >= 0.8 * len(baskets) > 1


def _is_surely_table(guess: Guess, sample: Sample) -> bool:
    """Rows of baskets can pass for attributes, or for lines. But they hold no times, no prices and no header."""
    if guess.keywords.get("format") == "baskets":
        return False
    if guess.keywords.get("no_header", sample.options.no_header):
        return guess.points > POSSIBLE and any(field.is_time or field.kind == "amount" for field in sample.fields)
    return guess.points > LIKELY or sample.size >= 20


# ----------------------------------------------------------------------------------------------------------------------
# The advice in an error: a call for each reading that fits, or else the shapes that there are.

_SHAPES = {
    "a row for each item sold": "--transaction COLUMN --item COLUMN",
    "several items in a cell": "--item COLUMN --item-separator TEXT",
    "a column for each item": "--format onehot",
    "items across each row": "--format wide",
    "attributes in its columns": "--format attributes",
    "a basket on each line": "--format baskets",
}


def advice(readings: Sequence[Reading], objections: Sequence[str] = ()) -> str:
    """The lines that follow the cause."""
    if not readings:
        lines = [f"No reading fits its first rows{f': {objections[0]}' if objections else '.'}"]
        lines += ["To choose one yourself, give the flags for the input's shape:"]
        return "\n".join([*lines, *(f"  {shape:27}{flags}" for shape, flags in _SHAPES.items())])
    lines = ["Two readings fit its first rows."] * (len(readings) > 1)
    for reading in readings:
        basket = listed([shortened(item, 40) for item in reading.basket], 5)
        lines += [f"Read as {reading.shape}, its first basket holds {basket}:", f"  {reading.call}"]
    return "\n".join(lines)


# ----------------------------------------------------------------------------------------------------------------------
# The ways in: options that are completed for a command, and advice that is added to an error.

_FEW_ROWS = 5000  # for the checks of a run that may need no advice
_CONTEXT = ("name", "customer", "time", "date_format")


def complete(given: Any, options: Options) -> Reading:
    """The one reading that the evidence makes clear, with the names, the values, the customer and the time.

    What the user gave stands. Read `reading.source` with `reading.options`. Where no reading is clear,
    the InputError has the advice.
    """
    found = readings(given, options, context=True)
    if len(found) > 1 or (found[0].found and found[0].points < LIKELY):
        raise InputError(f"The input doesn't make clear how it is to be read.\n{advice(found)}")
    return found[0]


def readings(given: Any, options: Options, context: bool = False) -> list[Reading]:
    """The best reading, and its rival if it has one. If the options say enough, it has found nothing."""
    given = reusable(given, options)
    sources, paths = open_sources(given, options, threads=1)
    if isinstance(given, list | dict) and len(sources) == 1 and not paths:  # they are slow to convert
        given = sources[0]
    guesser, as_given = Guesser(given, options, context), [Reading(given, options, {})]
    try:
        layout = plan_reading(sources, options)[0].layout
    except MissingColumns as error:
        if not error.roles <= {"transaction", "item"} - options.columns.keys():
            raise advised(error, given, options) from None
        if found := guesser.from_scratch():
            return found
        raise InputError(f"{error}\n{advice([], guesser.objections)}") from None
    if layout is None or options.format not in (None, "lines") or not guesser.can_look:
        return as_given
    if found := against_default_names(guesser) or against_reused_ids(guesser) or against_default_values(guesser):
        return found
    if not (context or layout.doubt or len(layout.factors) > 1) or not (found := guesser.for_values()):
        return as_given
    kept = found[0].found
    if not layout.doubt and kept.get("utility") not in layout.factors[1:]:  # unless the price is a line's total
        kept = {name: value for name, value in kept.items() if context and name in _CONTEXT}
    return [replace(found[0], options=completed(options, kept), found=kept, points=PLAIN)]


def advised(error: MissingColumns, given: Any, options: Options) -> InputError:
    """The error, with the calls that would work."""
    if options.format not in (None, "lines") or not error.roles.issubset(DEFAULT_COLUMNS):
        return InputError(str(error))
    columns = {role: names for role, names in options.columns.items() if role not in error.roles}
    guesser = Guesser(given, replace(options, columns=columns))
    return InputError(f"{error}\n{advice(guesser.from_scratch(), guesser.objections)}")


def advice_on_values(doubt: str, given: Any, options: Options) -> str:
    with suppress(InputError):
        for reading in Guesser(given, _bare(options), rows=_FEW_ROWS).for_values():
            found = {name: value for name, value in reading.found.items() if name != "name"}
            lead = "No column looks like a line's value" if "no_values" in found else "This fits the first rows"
            return f"{doubt}\n{lead}:\n  {Reading(given, completed(options, found), found).call}"
    return doubt


def refuse_misleading_names(given: Any, options: Options) -> None:
    guesser = Guesser(given, _bare(options))
    if not guesser.can_look:
        return
    if found := against_default_names(guesser):
        cause = "The columns that are called transaction and item would give the wrong baskets."
        flags = "--transaction transaction --item item"
    elif found := against_default_values(guesser):
        role = "utility" if guesser.sample and guesser.sample.spelled("utility") else "price"
        cause = f"The column {role} is the same on all lines of a transaction, so it is no line's value."
        flags = f"--{role} {role}"
    else:
        return
    found = [replace(reading, options=completed(options, reading.found)) for reading in found]
    raise InputError(f"{cause}\n{advice(found)}\nTo go by the names all the same, give {flags}.")


def refuse_table_as_baskets(given: Any, options: Options) -> None:
    if found := against_baskets(Guesser(given, options, rows=_FEW_ROWS)):
        raise InputError(
            "This is a table, and --format baskets would take each of its cells for an item.\n"
            f"{advice(found)}\nIf each cell is an item, give --format wide --no-header."
        )


def _bare(options: Options) -> Options:
    """For a run that may need no advice, little is read again: no joined table but those about items."""
    about_items = ("", folded(options.asked("item")[0]))
    joins = tuple(join for join in options.joins if folded(join.column or "") in about_items)
    columns = {role: names for role, names in options.columns.items() if role in DEFAULT_COLUMNS}
    return replace(options, columns=columns, joins=joins)
