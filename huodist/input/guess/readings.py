"""From the input and the user's options to the readings that its first rows bear out, and the advice in errors."""

import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.transactions import Transactions, first_baskets
from huodist.errors import InputError
from huodist.input.cells.arrow import strings
from huodist.input.cells.times import period_of, timestamp_of
from huodist.input.columns import MissingColumns, folded
from huodist.input.guess import rules
from huodist.input.guess.evidence import ENOUGH, FEW, HALF, STRAYS, Field, Sample, date_formats, is_known
from huodist.input.guess.lines import LINES, Guess, item_separator, line_guesses, why_no_key
from huodist.input.guess.rows import ATTRIBUTES, BASKETS, WIDE, row_guesses
from huodist.input.options import DEFAULT_COLUMNS, ON_ITEMS, ROLES, VALUE_ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources, reusable
from huodist.input.reading import NotAnItem, first_of, plan_reading, read_transactions, refuse_non_items
from huodist.model.frozen import Frozen
from huodist.model.options import Keywords, check, flag_of
from huodist.model.text import listed, shell_line, shell_word, shortened
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import Threads

# ----------------------------------------------------------------------------------------------------------------------
# A reading of the input, as options and as a command.


class Reading(Frozen):
    """A way to read some input."""

    source: Any  # the input, in a form that can be read again
    options: Options  # the user's, and those that were found
    found: Keywords  # only the latter, as `huodist.read` takes them
    shape: str = ""  # in words, such as "a basket on each line"
    basket: tuple[str, ...] = ()  # the items of the first
    doubt: str = ""  # what the rows leave open
    note: str = ""  # on a column of dates that is not the time
    shop: str | None = None  # a column for --within
    groups: tuple[str, ...] = ()  # columns for --hierarchy, from narrow to broad

    def __str__(self) -> str:
        return f"{self.shape}, with {shell_line(as_flags(self.found)) if self.options.command else _typed(self.found)}"

    @property
    def call(self) -> str:
        """The user's whole command with this reading, or in Python the call of `read`."""
        named = {role: names[0] if len(names) == 1 else list(names) for role, names in self.options.columns.items()}
        every = _in_order(named | self.found)
        if self.options.command:
            return shell_line([*self.options.command, *as_flags(every)])
        return f"huodist.read(..., {_typed(every)})"


def as_flags(keywords: Keywords) -> list[str]:
    pairs = [(name, it) for name, value in keywords.items() for it in (value if isinstance(value, list) else [value])]
    return [str(word) for name, value in pairs for word in (flag_of(name), value) if word is not True]


def _typed(keywords: Keywords) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())


def _in_order(keywords: Keywords) -> Keywords:
    return dict(sorted(keywords.items(), key=lambda pair: ("format", "no_header", *ROLES, pair[0]).index(pair[0])))


def _new_in(keywords: Keywords, options: Options) -> Keywords:
    """The keywords that add something, since what the user gave stands."""
    found = {}
    for name, value in _in_order(keywords).items():
        if value and (name == "where" or not (name in options.columns if name in ROLES else getattr(options, name))):
            values = value if isinstance(value, tuple) else (value,)
            if name in (*ROLES, "ignore"):  # a heading can have a line break
                values = tuple(each if each.isprintable() else " ".join(each.split()) for each in values)
            found[name] = list(values) if len(values) > 1 else values[0]
    return found


def _completed(options: Options, found: Keywords) -> Options:
    more = Options.of(**{"format": options.format} | found)
    changes = {name: getattr(more, name) for name in found if name not in ROLES}
    changes |= {"columns": options.columns | more.columns, "where": options.where + more.where}
    return replace(options, **changes)


# ----------------------------------------------------------------------------------------------------------------------
# From the first rows to guesses, and the trial that a guess must pass to become a reading.

_WIDEST = 500  # cells of a first row, in which a header is looked for


def _guesses(sample: Sample) -> list[Guess]:
    """The guesses of all shapes, the likeliest first. Rows that are plainly lines get no other shape."""
    item = sample.named("item")
    if item and (item.name in sample.lists or sample.options.item_separator) and (rows := row_guesses(sample)):
        return rows
    lines, plain = line_guesses(sample)
    if plain or not (rows := row_guesses(sample)):
        return lines
    if rows[0].shape == ATTRIBUTES and rows[0].doubt:  # any table can be read so
        return lines[: FEW - 1] + rows
    if rows[0].shape == ATTRIBUTES or rows[0].doubt:
        return rows + lines
    # Where rows of several items have no id, the rows of one customer could be one basket too.
    cells = "transaction" not in rows[0].keywords and rows[0].keywords.get("item")
    own = [it for it in lines[:1] if sample.column(*it.keywords["transaction"]).says("customer")]
    return rows + [it for it in own if it.keywords["item"] == cells]


def _tried(given: Any, options: Options, sample: Sample, guesses: Sequence[Guess]) -> tuple[list[Reading], str]:
    """The guesses that can read the first rows. If the likeliest can't, there are none, and its error is returned."""
    choices = [it for guess in guesses[:FEW] for it in _with_date_formats(guess, sample)][:FEW]
    # A column with its default name, such as `item`, needs no flag, except in the answers to a question.
    settled = len(choices) == 1 and not choices[0].doubt
    unasked = ("transaction", "item", "name", *sample.options.columns) * settled
    readings: list[Reading] = []
    for guess in choices:
        keywords: Keywords = {"no_header": sample.options.no_header and guess.shape != BASKETS} | guess.keywords
        shop, groups = keywords.pop("within", None), keywords.pop("groups", ())
        found = _new_in(keywords, options)
        found = {name: it for name, it in found.items() if name not in unasked or folded(str(it)) != name}
        try:
            found, basket = _trial(given, options, sample, found)
        except InputError as error:
            if not readings:
                return [], str(error)
            continue
        completed = _completed(options, found)
        note = "" if "time" in completed.columns else _unread_time(sample)
        readings.append(Reading(given, completed, found, guess.shape, basket, guess.doubt, note, shop, groups))
    return readings, ""


def _with_date_formats(guess: Guess, sample: Sample) -> list[Guess]:
    """The guess with each format that reads its dates. If no format does, it does without the time."""
    options, keywords = sample.options, guess.keywords
    names = [*options.mentioned, *keywords.get("transaction", ())]
    names = [timestamp_of(name) for name in names if period_of(name)] + list(options.columns.get("time", ()))
    time = None if "time" in options.columns else keywords.get("time")
    texts = [field.texts for field in map(sample.column, filter(None, [*names, time])) if field.distinct]
    formats = date_formats(pa.concat_arrays(texts)) if texts else [()]
    formats = [form for form in formats if not options.date_format or set(form) <= set(options.date_format)]
    if time and not formats:
        return _with_date_formats(replace(guess, keywords=keywords | {"time": None}), sample)
    doubt = guess.doubt or "The dates may have the day or the month first." * (len(formats) > 1)
    return [replace(guess, keywords=keywords | {"date_format": form}, doubt=doubt) for form in formats or [()]]


def _unread_time(sample: Sample) -> str:
    """The note for a reading without a time, if some column holds dates or is named like them."""
    for field in sample.free:
        if field.is_date or (field.says("time") and field.kind != "clock" and not field.is_count):
            return f"{field.name} is not taken as the time. If it is that, give --time {shell_word(field.name)}."
    return ""


def _trial(given: Any, options: Options, sample: Sample, found: Keywords) -> tuple[Keywords, tuple[str, ...]]:
    """The keywords with which a run reads the first rows, and the first basket. An InputError says why none do."""
    choices: dict[str, Any] = dict.fromkeys(("where", *ON_ITEMS), ())  # the trial ignores the user's filters
    bare = sample.options.joins != options.joins

    def read(found: Keywords) -> Transactions:
        tried = _completed(replace(_bare(options) if bare else options, **choices, min_basket_items=None), found)
        with watching(Watcher()):
            data = read_transactions(sample.source(given, tried), tried, Threads(1, scratch=options.scratch))
        refuse_non_items(data, first_of(data), tried)
        return data

    try:
        data = read(found)
    except NotAnItem as error:
        where = (*(check("where", found.get("where")) or ()), error.condition)
        data = read(found := found | _new_in({"where": where}, options))
    except InputError as error:
        data = read(found := found | {"skip_invalid": True})
        if sum(part.count for part in data.origin.left_out if "number" in part.reason) > STRAYS * data.origin.lines:
            raise error from None
    baskets = first_baskets(data, ENOUGH)
    if not baskets or (sample.wrapped and len(data) == 1 < sample.size and "transaction" not in found):
        raise InputError("they give no baskets.")
    packed = [item for basket in baskets for item in basket.items if re.search(rules.PACKED, item)]
    if len(packed) > HALF * len(baskets) and ("item_separator" in found or found.get("format") in ("baskets", "wide")):
        raise InputError(f"{packed[0]!r:.60} packs an item with its numbers. Export a row for each item.")
    return found, baskets[0].items


def _from_scratch(given: Any, options: Options) -> tuple[list[Reading], str]:
    """The readings of input that lacks the column of the transaction or of the item, or why there are none."""
    sample, told = Sample.of(given, options), options.no_header or options.columns or options.where
    is_text = sample and sample.fields and sample.rows.untyped.issuperset(sample.rows.columns)
    if sample and is_text and not told and not rules.has_header(sample.fields[:_WIDEST]):
        sample = Sample.of(given, replace(options, no_header=True))
    if not sample:
        return [], "it has none."
    numbered = all(re.search(r"\d$", name) for name in sample.rows.columns) and len(sample.rows.columns) > 1
    if numbered and len(sample.rows) == 1 and not sample.rows.untyped:  # its keys are the numbers of rows
        return [], "it is one record. Give a list of them, as pandas does with orient='records'."
    like_baskets = sample.options.no_header or any(re.search(rules.PACKED, name) for name in sample.rows.columns)
    if like_baskets and sum(field.filled * field.share(rules.PACKED) for field in sample.fields) > HALF:
        return [], "its cells pack items with their numbers. Export a row for each item."
    guesses, top = _guesses(sample), [field for field in sample.fields if field.there[:1].any()]
    *others, title = [field.cells()[0].as_py() for field in top] or [""]
    is_title = sample.options.no_header and is_known(title) and top[-1].counts[top[-1].codes[0]] == 1
    if is_title and len(top) < len(sample.fields):
        # The readers have passed over a header such as `id,items`, since the rows below it are longer.
        if not others:
            return [], f"its first line, {title}, is a header above baskets. Put '# ' before it."
        guesses = [Guess(WIDE, {"format": "wide", "no_header": False, "ignore": tuple(others)})]
    readings, objection = _tried(given, options, sample, guesses)
    return readings, objection or why_no_key(sample)


# ----------------------------------------------------------------------------------------------------------------------
# Input that a run accepts as it is. A column with a role's default name has that role, unless it breaks its rule.

_MAIN = ("transaction", "item", *VALUE_ROLES)


def _with_defaults(given: Any, options: Options, roles: Collection[str], brief: bool = False) -> Sample | None:
    """The sample with these roles given to the columns of the same names, unless those break a rule and others fit."""
    with suppress(InputError):  # a run must not fail over a column that it doesn't use
        if sample := Sample.of(given, options, brief):
            called = {role: name for role in _MAIN if role in roles and (name := sample.spelled(role))}
            broken = _broken_roles(sample.naming(called)) - options.columns.keys()
            freed = sample.naming({role: name for role, name in called.items() if role not in broken})
            for guess in _guesses(freed)[:1] if broken else ():
                taken = {role: guess.keywords.get(role, role) for role in broken & {"transaction", "item"}}
                named = all(freed.column(*np.atleast_1d(names)).is_named(role) for role, names in taken.items())
                if named and guess.keywords.get("format") in (None, "wide"):
                    return freed
            return sample.naming(called)
    return None


def _broken_roles(sample: Sample) -> set[str]:
    """The roles whose columns break a rule."""
    key, item, quantity = map(sample.named, ("transaction", "item", "quantity"))
    if not key or not item or sample.lists or sample.options.item_separator or sample.size < FEW:
        return set()
    single = not (key.repeats or key.is_on_first_lines)
    breaks = {"transaction": single or key.is_kind or not rules.is_one_purchase(key, sample.fields)}
    beside = single and any(re.fullmatch(r"item.?\d+", folded(field.name)) for field in sample.free)
    breaks["item"] = beside or bool(item_separator(item)) or rules.numbers_lines(item, key)
    for role in ("utility", "price"):
        if amount := sample.named(role):
            is_total = sample.size > ENOUGH and rules.is_total(amount, key, item)
            breaks[role] = is_total or bool(quantity and role not in rules.roles_of(amount, quantity, item))
    return {role for role in breaks if breaks[role]}


def _bare(options: Options) -> Options:
    """The options with only the joins that describe items, so that checking a run's columns reads little."""
    about_items = ("", folded(options.asked("item")[0]))
    joins = tuple(join for join in options.joins if folded(join.column or "") in about_items)
    columns = {role: names for role, names in options.columns.items() if role in DEFAULT_COLUMNS}
    return options if joins == options.joins else replace(options, columns=columns, joins=joins)


def refuse_misleading_names(given: Any, options: Options, roles: Collection[str]) -> None:
    """Stop a run that has columns for these roles, if their default names give the wrong baskets or values."""
    if not (sample := _with_defaults(given, _bare(options), roles)):
        return
    freed = [role for role in _MAIN if role in roles and sample.spelled(role) and not sample.named(role)]
    for best in (found := _tried(given, options, sample, _guesses(sample))[0] if freed else [])[:1]:
        taken = {folded(best.options.asked(role)[0]) for role in freed if role not in VALUE_ROLES}
        if taken - {*freed} or best.found.keys() & {"format", "item_separator"}:
            cause = "The columns that are called transaction and item would give the wrong baskets."
            flags = "--transaction transaction --item item"
        elif (role := freed[-1]) in VALUE_ROLES and role not in map(folded, map(str, best.found.values())):
            cause = f"The column {role} is the same on all lines of a transaction, so it is no line's value."
            flags = f"--{role} {role}"
        else:
            return
        raise InputError(f"{cause}\n{advice(found)}\nTo go by the names all the same, give {flags}.")


def advice_on_values(doubt: str, given: Any, options: Options) -> str:
    """The error for a run that needs values, with a command for each likely column."""
    sample = _with_defaults(given, _bare(options), ("transaction", "item"), brief=True)
    if not sample or not (found := _tried(given, options, sample, _guesses(sample))[0]):
        return doubt
    lead = "No column looks like a line's value" if "no_values" in found[0].found else "This fits the first rows"
    return "\n  ".join([f"{doubt}\n{lead}:", *(reading.call for reading in found)])


def refuse_table_as_baskets(given: Any, options: Options) -> None:
    """Stop a run in which `--format baskets` would take a table for baskets: one with a header, times or amounts."""
    samples = (source.sample(ReadPlan(options)) for source in open_sources(given, options, threads=1)[0])
    if not (rows := next(filter(None, samples), None)) or not rows.separator:
        return
    # Most files of baskets show at a glance: their lines differ in length, and the first names no columns.
    first, *others = [it for it in next(iter(rows.columns.values()))[: ENOUGH + 1].to_pylist() if it] or [[]]
    regular = {len(basket) for basket in others} == {len(first)} and len(first) < _WIDEST
    typed = regular and any(Field.of("", strings([cell])).kind not in ("text", "whole") for cell in first)
    if not (typed or (regular and len(others) == ENOUGH) or (others and any(map(is_known, first[:_WIDEST])))):
        return
    words = list(options.command)
    if "--format" in words:
        del words[words.index("--format") : words.index("--format") + 2]
    found = list[Reading]()
    with suppress(InputError):  # then it is no table
        found = _from_scratch(given, replace(options, format=None, no_header=False, command=tuple(words)))[0][:1]
    if found and found[0].shape != BASKETS and (typed or not found[0].options.no_header):
        raise InputError(
            "This is a table, and --format baskets would take each of its cells for an item.\n"
            f"{advice(found)}\nIf each cell is an item, give --format wide --no-header."
        )


# ----------------------------------------------------------------------------------------------------------------------
# The ways in: options that are completed for a command, and advice that is added to an error.

_SHAPES = {
    LINES: "--transaction COLUMN --item COLUMN",
    "several items in a cell": "--item COLUMN --item-separator TEXT",
    "a column for each item": "--format onehot",
    WIDE: "--format wide",
    ATTRIBUTES: "--format attributes",
    BASKETS: "--format baskets",
}


def complete(given: Any, options: Options, within: bool = False) -> Reading:
    """The one reading that the rows settle. With `within`, it takes the shop's column for `--within` too.

    What the user gave stands. Read `reading.source` with `reading.options`. Where the rows leave something open,
    the InputError asks, with a command for each answer.
    """
    reading, *rivals = readings(given, options)
    if rivals or reading.doubt:
        raise InputError(f"The input doesn't make clear how it is to be read.\n{advice([reading, *rivals])}")
    if reading.note and not options.command:  # a command prints it in its summary
        warnings.warn(reading.note, stacklevel=2)
    if not within or not reading.shop or folded(reading.shop) in map(folded, options.columns.get("per", ())):
        return reading
    found = _in_order(reading.found | _new_in({"within": reading.shop}, options))
    return replace(reading, found=found, options=_completed(options, found))


def readings(given: Any, options: Options) -> list[Reading]:
    """The readings that fit, the likeliest first. If the options are complete, the one reading adds nothing."""
    given = reusable(given, options)
    sources, paths = open_sources(given, options, threads=1)
    if isinstance(given, list | dict) and len(sources) == 1 and not paths:  # they are slow to convert
        given = sources[0]
    try:
        layout = plan_reading(sources, options)[0].layout
    except MissingColumns as error:
        if not error.roles <= {"transaction", "item"} - options.columns.keys():
            raise advised(error, given, options) from None
        found, objection = _from_scratch(given, options)
        if not found:
            raise InputError(f"{error}\n{advice([], objection)}") from None
        return found
    as_given = [Reading(given, options, {})]
    if layout is None or options.format not in (None, "lines"):
        return as_given
    roles = [role for role in layout.roles if not (layout.doubt and role in VALUE_ROLES)]
    sample = _with_defaults(given, options, roles)
    return (sample and _tried(given, options, sample, _guesses(sample))[0]) or as_given


def advised(error: MissingColumns, given: Any, options: Options) -> InputError:
    """The error, with the calls that would work. A column that the user named is respelled, but never replaced."""
    if options.format not in (None, "lines") or not error.roles.issubset(ROLES):
        return InputError(str(error))
    if not (named := error.roles & options.columns.keys()):
        return InputError(f"{error}\n{advice(*_from_scratch(given, options))}")
    sample = Sample.of(given, replace(options, columns={}), brief=True)
    names = {folded(name): name for name in ([*sample.lists, *(it.name for it in sample.fields)] if sample else [])}

    def respelled(typed: str) -> str:  # as the name that is a slip of the finger away, if there is one
        close = get_close_matches(folded(typed), [name for name in names if name[:1] == folded(typed)[:1]], 1, 0.75)
        return names[close[0]] if close else typed

    spelled = {role: tuple(map(respelled, options.columns[role])) for role in named}
    if all(spelled[role] != options.columns[role] for role in named):
        with suppress(InputError):
            found = readings(given, replace(options, columns=options.columns | spelled))
            return InputError(f"{error}\n{advice(found)}")
    return InputError(str(error))


def advice(readings: Sequence[Reading], objection: str = "") -> str:
    """The lines that follow the cause: a call for each reading that fits, or else the shapes that there are."""
    if not readings:
        lines = [f"No reading fits its first rows{f': {objection}' if objection else '.'}"]
        lines += ["To choose one yourself, give the flags for the input's shape:"]
        return "\n".join([*lines, *(f"  {shape:27}{flags}" for shape, flags in _SHAPES.items())])
    lines = [readings[0].doubt, readings[0].note]
    lines += [f"{('Two', 'Three', 'Four')[len(readings) - 2]} readings fit its first rows."] * (len(readings) > 1)
    for reading in readings:
        basket = reading.basket and listed([shortened(item, 40) for item in reading.basket], 5)
        lines += [f"Read as {reading.shape}, its first basket holds {basket}:" if basket else "", f"  {reading.call}"]
    return "\n".join(filter(None, lines))
