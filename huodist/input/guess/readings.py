"""A reading of the input, and the trial that a guess must pass to become one."""

from dataclasses import replace
from typing import Any

from huodist.database.transactions import Transactions
from huodist.input.guess.guesses import Keywords
from huodist.input.impostors import first_of, refuse_impostors
from huodist.input.plan.headings import folded
from huodist.input.plan.options import DEFAULT_COLUMNS, ON_ITEMS, ROLES, Options
from huodist.input.readers.source import Source
from huodist.input.reading import read_transactions
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.model.text import shell_line
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import Threads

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
