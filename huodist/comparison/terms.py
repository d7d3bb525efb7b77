"""What a user asks of `compare`, checked before any data is read."""

from dataclasses import replace
from typing import Any

from huodist.errors import InputError, MissingThreshold
from huodist.itemsets.miner import PatternMiner
from huodist.measures.filters import Filters
from huodist.measures.given_patterns import Given
from huodist.model.frozen import Frozen
from huodist.model.options import flag_of
from huodist.search.request import Request

USUAL_LEVEL = 0.05

_OF_ANY_CANDIDATES = ("significance", "max_overlap", "max_repeats", "top", "min_segment", "negative", "max_patterns")


class CompareRequest(Frozen):
    shared: Request  # all the options. --top and --max-overlap apply after the test, and not to each search.
    significance: float  # 1 keeps every pattern
    given: Given | None = None  # the candidates, unless they are searched for

    @staticmethod
    def of(given: Given | None, **options: Any) -> "CompareRequest":
        """The keywords are those of `huodist.compare`."""
        options = {name: value for name, value in options.items() if value is not None}
        if given is None and options.keys().isdisjoint(("min_support", "min_utility")):
            raise MissingThreshold(
                "compare needs candidates. Give --min-support, such as 1%, which a pattern must reach in some "
                "segment, or your own with --patterns FILE.",
                *("--min-support", "1%"),
            )
        defaults: dict[str, Any] = {"significance": USUAL_LEVEL} if given is None else {"min_support": 1}
        request = Request.of(**defaults | options)
        if given is not None:
            asked = {name: value for name, value in request.given.items() if name in options}
            if idle := [name for name in asked if name not in _OF_ANY_CANDIDATES]:
                raise InputError(f"{flag_of(idle[0])} is for a search, and --patterns takes its place. Give only one.")
            request = replace(request, given=asked)
        return CompareRequest(request, float(request.filters.get("significance", 1)), given)

    @property
    def level(self) -> float:
        """A pattern with a higher p-value is steady."""
        return self.significance if self.significance < 1 else USUAL_LEVEL

    @property
    def miner(self) -> PatternMiner:
        """The miner that finds the candidates of each segment."""
        filters = Filters({name: value for name, value in self.shared.filters.items() if name != "significance"})
        return PatternMiner(replace(self.shared, filters=filters, top=None, max_overlap=None, max_repeats=None))
