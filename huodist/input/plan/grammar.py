"""From a condition as it is typed to a `Condition`. It is parsed, and never run as code."""

import re
from typing import Any
from unicodedata import normalize

import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.plan.conditions import Condition
from huodist.input.plan.expressions import Expression

_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`"""
_CONDITION = re.compile(
    rf"\s*(?P<column>{_QUOTED}|[^\s=<>!].*?)"
    r"(?:\s+(?P<null>is(?:\s+not)?\s+null)\s*$"
    r"|\s+(?P<search>(?:not\s+)?contains)\s(?P<part>.*)$"
    r"|\s*(?P<sign><=|>=|!=|<>|==?|<|>)(?P<value>.*)$"
    r"|\s+(?P<within>(?:not\s+)?in)(?P<values>[\s(\[][^=<>]*|[\s(\[]+(?:['\"].*))$)",
    re.IGNORECASE | re.DOTALL,
)
_MEMBER = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_JOINED = re.compile(r"\s(?:and|or|&&?|\|\|?)\s.*(?:[=<>]|\sis (?:not )?null|\scontains\s)", re.IGNORECASE)
_SIGNS = {"==": "in", "=": "in", "!=": "not in", "<>": "not in"}


def parse(given: Any, flag: str = "--where") -> Condition | Expression:
    if isinstance(given, pc.Expression):
        return Expression(given, flag)
    if isinstance(given, str):  # a terminal that is not set to UTF-8 passes it on as bytes
        given = normalize("NFC", given.encode(errors="surrogateescape").decode(errors="replace"))
    match = _CONDITION.match(given) if isinstance(given, str) else None
    if match and _JOINED.search(re.sub(_QUOTED, "", given)):
        raise InputError(f"{flag} {given!r} has several conditions. Give each its own {flag}, or use `in`.")
    if match and match["null"]:
        return Condition(given, _unquoted(match["column"]), " ".join(match["null"].lower().split()), (), flag)
    if match and (values := _values(match)):
        words = match["within"] or match["search"]
        test = _SIGNS.get(match["sign"], match["sign"]) or " ".join(words.lower().split())
        return Condition(given, _unquoted(match["column"]), test, values, flag)
    raise InputError(
        f"{flag} can't read {given!r}. Write COLUMN = VALUE (or != < <= > >=), COLUMN in A,B, "
        "COLUMN not in A,B, COLUMN contains TEXT, COLUMN not contains TEXT, COLUMN is null, or COLUMN is not null."
    )


def _values(match: re.Match) -> tuple[str, ...]:
    if match["search"]:
        members = [match["part"]]
    elif match["sign"]:
        members = [] if match["value"].startswith(("=", "<", ">")) else [match["value"]]
    else:
        members = _MEMBER.findall(re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", match["values"].strip()))
    return tuple(filter(None, map(_unquoted, members)))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if re.fullmatch(_QUOTED, text) else text
