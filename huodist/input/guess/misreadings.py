"""Options that a run accepts, and that would misread this input."""

from contextlib import suppress
from dataclasses import replace

from huodist.errors import InputError
from huodist.input.guess.guesser import Guesser
from huodist.input.guess.guesses import LIKELY, PLAIN, POSSIBLE, Guess
from huodist.input.guess.item_cells import item_separator
from huodist.input.guess.readings import Reading
from huodist.input.guess.roles import is_total
from huodist.input.guess.sales import items_within
from huodist.input.guess.sample import Sample


def against_default_names(guesser: Guesser) -> list[Reading]:
    """Better readings, if the columns that are called `transaction` and `item` hold something else."""
    sample = guesser.sample
    if not sample or sample.lists or _defaults_hold(sample):
        return []
    better = [guess for guess in guesser.guesses(sample) if guess.points >= PLAIN - 1]
    return guesser.tried(sample, better) if better and _departs(better[0], sample) else []


def _defaults_hold(sample: Sample) -> bool:
    key, item = (sample.with_defaults.named(role) for role in ("transaction", "item"))
    if not key or not item or {"transaction", "item"} <= sample.options.columns.keys():
        return True
    joined = "item" not in sample.options.columns and not sample.options.item_separator and item_separator(item)
    a_kind = "transaction" not in sample.options.columns and not key.is_code and key.distinct < 5
    fits = item.name in [field.name for field, _ in items_within(key, sample, sure=True)]
    return key.repeats and fits and not joined and not a_kind


def _departs(guess: Guess, sample: Sample) -> bool:
    """Whether it reads other baskets, on better grounds than that a customer came back."""
    keywords, usual = guess.keywords, sample.with_defaults.options.columns
    if keywords.get("format") == "wide" or (keywords.get("item_separator") and not sample.options.item_separator):
        return True
    if "format" in keywords or len(keywords.get("transaction", ())) != 1 or guess.points < PLAIN:
        return False
    return keywords["transaction"] != usual["transaction"] or (keywords["item"],) != usual["item"]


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


def _is_surely_table(guess: Guess, sample: Sample) -> bool:
    """Rows of baskets can pass for attributes, or for lines. But they hold no times, no prices and no header."""
    if guess.keywords.get("format") == "baskets":
        return False
    if guess.keywords.get("no_header", sample.options.no_header):
        return guess.points > POSSIBLE and any(field.is_time or field.kind == "amount" for field in sample.fields)
    return guess.points > LIKELY or sample.size >= 20
