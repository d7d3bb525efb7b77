"""From the input and the user's options to the readings that its first rows bear out, and the advice in errors."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from huodist.database.transactions import Transactions, first_baskets
from huodist.errors import InputError
from huodist.input.columns import MissingColumns, folded
from huodist.input.guess.evidence import MOST_ROWS, PROBABLY, STRAYS, Field, Head, Sample, is_known, says
from huodist.input.guess.lines import (
    LINES,
    MOST_READINGS,
    Guess,
    is_kind,
    item_separator,
    line_guesses,
    why_no_key,
    with_date_formats,
)
from huodist.input.guess.rows import ATTRIBUTES, BASKETS, VALUED_ITEM, has_header, row_guesses
from huodist.input.guess.values import is_total
from huodist.input.options import DEFAULT_COLUMNS, ON_ITEMS, ROLES, VALUE_ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources, reusable
from huodist.input.reading import NotAnItem, first_of, plan_reading, read_transactions, refuse_non_items
from huodist.model.arrays import to_arrow
from huodist.model.frozen import Frozen
from huodist.model.options import Keywords, flag_of
from huodist.model.text import listed, shell_line, shell_word, shortened
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import Threads

# ----------------------------------------------------------------------------------------------------------------------
# A reading of the input, as options and as a command.

_ORDER = ("format", "no_header", *ROLES)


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
    words = []
    for name, value in keywords.items():
        for part in value if isinstance(value, list) else [value]:
            words += [flag_of(name), *([] if part is True else [str(part)])]
    return words


def _typed(keywords: Keywords) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())


def _in_order(keywords: Keywords) -> Keywords:
    return dict(sorted(keywords.items(), key=lambda pair: (*_ORDER, pair[0]).index(pair[0])))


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


def _without_defaults(found: Keywords, sample: Sample) -> Keywords:
    """A column that is called as its role needs no flag. A quantity or a price alone could be in doubt without."""
    default = {role for role in DEFAULT_COLUMNS if folded(str(found.get(role))) == role}
    if not {"quantity", "price"} <= default and "utility" not in default:
        default -= {"quantity", "price"} - sample.assumed.keys()
    if "price" in default and sample.spelled("utility"):
        default.remove("price")
    return {name: value for name, value in found.items() if name not in default}


def _completed(options: Options, found: Keywords) -> Options:
    more = Options.of(**{"format": options.format} | found)
    changes = {name: getattr(more, name) for name in found if name not in ROLES}
    changes |= {"columns": options.columns | more.columns, "where": options.where + more.where}
    return replace(options, **changes)


# ----------------------------------------------------------------------------------------------------------------------
# From the first rows to guesses, and the trial that a guess must pass to become a reading.

_PACKED = rf"{VALUED_ITEM}|^[^(]*\)|\([^)]*$"  # also the halves of (7,2)


def _guesses(sample: Sample) -> list[Guess]:
    """Rows that are plainly lines are nothing else. Otherwise lines are the last resort, or a rival."""
    lines, plain = line_guesses(sample)
    if plain or not (rows := row_guesses(sample)):
        return lines
    if rows[0].shape == ATTRIBUTES and rows[0].doubt:  # any table can be read so
        return lines[: MOST_READINGS - 1] + rows
    if rows[0].doubt or rows[0].shape == ATTRIBUTES:
        return rows + lines
    # Where rows of several items have no id, the rows of one customer could be one basket too.
    item = "transaction" not in rows[0].keywords and rows[0].keywords.get("item")
    return rows + [
        it for it in lines[:1] if it.keywords["item"] == item and says(it.keywords["transaction"][0], "customer")
    ]


def _tried(given: Any, options: Options, sample: Sample, guesses: Sequence[Guess]) -> tuple[list[Reading], str]:
    """The guesses that read the first rows, or else why the likeliest doesn't. A less likely one can't stand in."""
    choices = [it for guess in guesses[:MOST_READINGS] for it in with_date_formats(guess, sample)][:MOST_READINGS]
    readings: list[Reading] = []
    for guess in choices:
        keywords: Keywords = {"no_header": sample.options.no_header and guess.shape != BASKETS} | guess.keywords
        shop, groups = keywords.pop("within", None), keywords.pop("groups", ())
        found = _new_in(keywords, options)
        if len(choices) == 1 and not guess.doubt:  # the answer to a question has to name all that it settles
            found = _without_defaults(found, sample)
        try:
            found, basket = _trial(given, options, sample, guess, found)
        except InputError as error:
            if not readings:
                return [], str(error)
            continue
        completed = _completed(options, found)
        note = "" if "time" in completed.columns else _unread_time(sample)
        readings.append(Reading(given, completed, found, guess.shape, basket, guess.doubt, note, shop, groups))
    return readings, ""


def _unread_time(sample: Sample) -> str:
    """The note for a reading without a time, if some column holds dates or is named like the time of the sale."""
    for field in sample.free:
        if field.is_date or (field.says("time") and field.says("sale") and field.kind != "clock"):
            fix = f"give --time {shell_word(field.name)}, with a --date-format for {field.texts[0].as_py()!r:.40}"
            return f"{field.name} is not taken as the time. If it is that, {fix}."
    return ""


def _trial(
    given: Any, options: Options, sample: Sample, guess: Guess, found: Keywords
) -> tuple[Keywords, tuple[str, ...]]:
    """The keywords with which a run reads the first rows, and the first basket. An InputError says why none do."""
    if guess.objection:
        raise InputError(guess.objection)
    try:
        data = _first_rows(given, options, sample, found)
    except NotAnItem as error:
        found = found | _new_in({"where": (*guess.keywords.get("where", ()), error.condition)}, options)
        data = _first_rows(given, options, sample, found)
    except InputError as error:
        data = _first_rows(given, options, sample, found := found | {"skip_invalid": True})
        if sum(part.count for part in data.origin.left_out if "number" in part.reason) > STRAYS * data.origin.lines:
            raise error from None
    is_cut = found.get("format") in ("baskets", "wide") or "item_separator" in found
    if is_cut and (items := Field.of("", data.item_ids.take(to_arrow(first_of(data).items)))).share(_PACKED) > 0.3:
        example = next(text for text in items.texts.to_pylist() if re.search(_PACKED, text))
        raise InputError(f"{example!r:.60} packs an item with its numbers. Export a row for each item.")
    baskets = first_baskets(data, 1, sample.first_id(_completed(options, found)))
    if not baskets or (sample.wrapped and len(data) == 1 < sample.size and "transaction" not in found):
        raise InputError("they give no baskets.")
    return found, baskets[0].items


def _first_rows(given: Any, options: Options, sample: Sample, found: Keywords) -> Transactions:
    """The first rows as a run would read them. What the user gave to choose among the rows has no say."""
    choices: dict[str, Any] = dict.fromkeys(("where", *ON_ITEMS), ())
    options = _completed(replace(options, **choices, min_basket_items=None), found)
    with watching(Watcher()):
        data = read_transactions(sample.source(given, options), options, Threads(1, scratch=options.scratch))
    refuse_non_items(data, first_of(data), options)
    return data


def _table(given: Any, options: Options, rows: int = MOST_ROWS) -> Sample | None:
    """The sample, read again if its header proves to be a row like the others."""
    sample = Sample.of(given, options, rows)
    if sample and sample.can_lack_header and not has_header(sample):
        return Sample.of(given, replace(options, no_header=True), rows)
    return sample


def _from_scratch(given: Any, options: Options) -> tuple[list[Reading], str]:
    """The readings of input that lacks the column of the transaction or of the item, or why there are none."""
    if not (sample := _table(given, options)):
        return [], ""
    numbered = all(re.search(r"\d$", name) for name in sample.rows.columns) and len(sample.rows.columns) > 1
    if numbered and len(sample.rows) == 1 and not sample.rows.untyped:  # its keys are the numbers of rows
        return [], "it is one record. Give a list of them, as pandas does with orient='records'."
    if sample.options.no_header and sum(it.filled * it.share(VALUED_ITEM) for it in sample.fields) > 0.9:
        return [], "its cells pack items with their numbers. Export a row for each item."
    readings, objection = _tried(given, options, sample, _guesses(sample))
    return readings, objection or why_no_key(sample)


# ----------------------------------------------------------------------------------------------------------------------
# Input that a run accepts as it is. Its default names serve, unless the rows plainly say otherwise.

_LEAST_ROWS = 4
_FEW_ROWS = 5000  # for the checks of a run that may need no advice
_GLANCE = 100  # lines
_WIDEST = 500  # cells of a header


def _assuming(given: Any, options: Options, roles: Sequence[str], rows: int = MOST_ROWS) -> Sample | None:
    """The sample, in which a column that is called as one of these roles has it."""
    with suppress(InputError):  # a run that has its columns isn't to fail for a column that it doesn't use
        if sample := Sample.of(given, options, rows):
            names = {role: sample.spelled(role) for role in roles if role not in options.columns}
            return replace(sample, assumed={role: name for role, name in names.items() if name})
    return None


def _around_defaults(sample: Sample) -> list[Guess]:
    """The guesses at all that the transaction and the item leave open."""
    if sample.lists or sample.options.item_separator:
        return [replace(guess, keywords=guess.keywords | {"transaction": ()}) for guess in row_guesses(sample)]
    return [replace(guess, keywords=guess.keywords | {"item_separator": None}) for guess in line_guesses(sample)[0]]


def _against_defaults(sample: Sample) -> list[Guess]:
    """A better guess, if the columns that are called `transaction` and `item` plainly hold something else."""
    key, item, options = sample.named("transaction"), sample.named("item"), sample.options
    if not key or not item or sample.lists or sample.size < _LEAST_ROWS:
        return []
    no_key = "transaction" in sample.assumed and (is_kind(key) or not key.repeats)
    no_item = "item" in sample.assumed and key.is_numbered_by(item)
    joined = "item" in sample.assumed and not options.item_separator and item_separator(item)
    if not (no_key or no_item or joined) or not (guesses := _guesses(replace(sample, assumed={}))):
        return []
    better = guesses[0].keywords
    other_key, other_item = (better.get("transaction") or key.names)[0], better.get("item", item.name)
    mends = (
        (no_key and other_key != key.name and says(other_key, "transaction") >= PROBABLY and "item" in better)
        or (no_key and better.get("format") == "wide" and not options.columns)
        or (no_item and other_item != item.name and says(other_item, "item") >= PROBABLY)
        or (joined and other_item == item.name and better.get("item_separator"))
    )
    return guesses[:1] if mends else []


def refuse_misleading_names(given: Any, options: Options) -> None:
    """Stop a run whose default columns would give the wrong baskets or values."""
    if not (sample := _assuming(given, _bare(options), DEFAULT_COLUMNS)):
        return
    key, item = sample.named("transaction"), sample.named("item")
    role = next((role for role in ("utility", "price") if role in sample.assumed), None)
    unnamed = not options.no_values and not {"utility", "price"} & options.columns.keys()
    if guesses := _against_defaults(sample):
        cause = "The columns that are called transaction and item would give the wrong baskets."
        flags = "--transaction transaction --item item"
    elif key and item and role and unnamed and is_total(sample.column(role), key, item, least=10):
        cause = f"The column {role} is the same on all lines of a transaction, so it is no line's value."
        flags, guesses = f"--{role} {role}", _around_defaults(sample)
    if guesses and (found := _advice_for_run(given, options, sample, guesses)):
        raise InputError(f"{cause}\n{advice(found)}\nTo go by the names all the same, give {flags}.")


def advice_on_values(doubt: str, given: Any, options: Options) -> str:
    """The error for a run that needs values, with a command for each likely column."""
    sample = _assuming(given, _bare(options), ("transaction", "item"), _FEW_ROWS)
    if not sample or not (found := _advice_for_run(given, options, sample, _around_defaults(sample))):
        return doubt
    lead = "No column looks like a line's value" if "no_values" in found[0].found else "This fits the first rows"
    return "\n  ".join([f"{doubt}\n{lead}:", *(reading.call for reading in found)])


def _bare(options: Options) -> Options:
    """For a run that may need no advice, little is read again: no joined table but those about items."""
    about_items = ("", folded(options.asked("item")[0]))
    joins = tuple(join for join in options.joins if folded(join.column or "") in about_items)
    columns = {role: names for role, names in options.columns.items() if role in DEFAULT_COLUMNS}
    return options if joins == options.joins else replace(options, columns=columns, joins=joins)


def _advice_for_run(given: Any, options: Options, sample: Sample, guesses: Sequence[Guess]) -> list[Reading]:
    """The readings that fit a sample of `_bare` options, with all that the user gave."""
    readings = _tried(given, sample.options, sample, guesses)[0]
    found = [{name: it for name, it in each.found.items() if name not in options.columns} for each in readings]
    return [
        replace(each, found=new, options=_completed(options, new)) for each, new in zip(readings, found, strict=True)
    ]


def refuse_table_as_baskets(given: Any, options: Options) -> None:
    """Stop a run in which `--format baskets` would take a table for baskets, header and all."""
    if not _could_be_table(given, options):
        return
    words = list(options.command)
    if "--format" in words:
        del words[words.index("--format") : words.index("--format") + 2]
    options, found = replace(options, format=None, no_header=False, command=tuple(words)), list[Reading]()
    with suppress(InputError):  # then it is no table
        sample = _table(given, options, _FEW_ROWS)
        if sample and (guesses := _guesses(sample)) and _is_surely_table(guesses[0], sample):
            found = _tried(given, options, sample, guesses[:1])[0]
    if found:
        raise InputError(
            "This is a table, and --format baskets would take each of its cells for an item.\n"
            f"{advice(found)}\nIf each cell is an item, give --format wide --no-header."
        )


def _could_be_table(given: Any, options: Options) -> bool:
    """Most files of baskets show at a glance: their lines differ in length, and the first names no columns."""
    rows = Head(given, options, 0).sample(ReadPlan(options))
    if not rows or not rows.separator:
        return False
    baskets = [basket for basket in next(iter(rows.columns.values()))[:_GLANCE].to_pylist() if basket]
    first = baskets[0] if len(baskets) > 1 and len(baskets[0]) < _WIDEST else []
    named = any(is_known(cell) or says(cell, "item") for cell in first)
    return named or max(Counter(map(len, baskets)).values(), default=0) >= 0.8 * len(baskets) > 1


def _is_surely_table(guess: Guess, sample: Sample) -> bool:
    """Rows of baskets can pass for attributes, or for lines. But they hold no times, no prices and no header."""
    if guess.shape == BASKETS:
        return False
    if guess.keywords.get("no_header", sample.options.no_header):
        return any(field.is_time or field.kind == "amount" for field in sample.fields)
    return sample.size >= 20 or not (guess.doubt or guess.shape == ATTRIBUTES)


# ----------------------------------------------------------------------------------------------------------------------
# The ways in: options that are completed for a command, and advice that is added to an error.

_SHAPES = {
    LINES: "--transaction COLUMN --item COLUMN",
    "several items in a cell": "--item COLUMN --item-separator TEXT",
    "a column for each item": "--format onehot",
    "items across each row": "--format wide",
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
    """The readings that fit, the likeliest first. If the options say all that there is to say, it has found nothing."""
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
    roles = [role for role in DEFAULT_COLUMNS if role in layout.roles and not (layout.doubt and role in VALUE_ROLES)]
    if not (sample := _assuming(given, options, roles)):
        return as_given
    guesses = _against_defaults(sample) or _around_defaults(sample)
    if not layout.doubt and not {"utility", "price"} & layout.columns.keys():  # the values are counts or quantities
        guesses = [replace(it, keywords=it.keywords | dict.fromkeys((*VALUE_ROLES, "no_values"))) for it in guesses[:1]]
    return _tried(given, options, sample, guesses)[0] or as_given


def advised(error: MissingColumns, given: Any, options: Options) -> InputError:
    """The error, with the calls that would work. A column that the user named is only ever spelled anew."""
    if options.format not in (None, "lines") or not error.roles.issubset(ROLES):
        return InputError(str(error))
    if not (named := error.roles & options.columns.keys()):
        return InputError(f"{error}\n{advice(*_from_scratch(given, options))}")
    sample = _assuming(given, replace(options, columns={}), (), _FEW_ROWS)
    names = [*sample.lists, *(field.name for field in sample.fields)] if sample else []
    spelled = {role: tuple(_respelled(name, names) for name in options.columns[role]) for role in named}
    if all(spelled[role] != options.columns[role] for role in named):
        with suppress(InputError):
            found = readings(given, replace(options, columns=options.columns | spelled))
            return InputError(f"{error}\n{advice(found)}")
    return InputError(str(error))


def _respelled(typed: str, names: Sequence[str]) -> str:
    """The name that is a slip of the finger away, or else the typed one."""
    alike = {folded(name): name for name in names if folded(name)[:1] == folded(typed)[:1]}
    return next((alike[close] for close in get_close_matches(folded(typed), alike, 1, 0.75)), typed)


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
