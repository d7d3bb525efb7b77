"""Options that a run accepts, and that would misread this input."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from huodist.errors import InputError
from huodist.input.guess.evidence import Field
from huodist.input.guess.guesser import Guesser
from huodist.input.guess.guesses import LIKELY, PLAIN, POSSIBLE, Guess
from huodist.input.guess.item_cells import item_separator
from huodist.input.guess.readings import Reading
from huodist.input.guess.roles import is_total
from huodist.input.guess.sample import Head, Sample
from huodist.input.guess.vocabulary import is_known, says
from huodist.input.plan.read_plan import ReadPlan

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
