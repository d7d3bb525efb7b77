"""A guess at how to read a table, before it is tried."""

from typing import Any

from huodist.model.frozen import Frozen

Keywords = dict[str, Any]  # as `huodist.read` takes them

# How well the evidence supports a guess. A name gives up to 3 points, and what the rows show the rest.
PLAIN = 7  # as when the rows bear out the names of both a transaction and an item
LIKELY = 4  # as when the rows alone show it
POSSIBLE = 2  # nothing speaks against it
RIVAL = 0.75  # a guess that is this close to the best is shown too


class Guess(Frozen):
    shape: str  # in words, to follow "It has"
    keywords: Keywords
    points: float
    objection: str | None = None  # why no options can read the table, though it has this shape
