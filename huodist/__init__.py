"""Exact mining of high utility occupancy patterns, on local cores or a Dask cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from huodist.errors import HuodistError, InputError, RunError, TooManyPatterns
from huodist.version import __version__

if TYPE_CHECKING:
    from huodist.analyses.hide import Hidden
    from huodist.analyses.recommend.hit_rates import HitRates
    from huodist.api.bundles import bundles
    from huodist.api.compare import compare
    from huodist.api.convert import convert
    from huodist.api.describe import describe
    from huodist.api.evaluate import evaluate
    from huodist.api.generate import generate
    from huodist.api.hide import hide
    from huodist.api.load import load
    from huodist.api.match import match
    from huodist.api.mine import count, mine
    from huodist.api.read import read
    from huodist.api.recommend import recommend
    from huodist.api.report import report
    from huodist.api.rules import count_rules, rules
    from huodist.database.transactions import Transactions
    from huodist.results.result import Result

__all__ = [
    "Hidden",
    "HitRates",
    "HuodistError",
    "InputError",
    "Result",
    "RunError",
    "TooManyPatterns",
    "Transactions",
    "__version__",
    "bundles",
    "compare",
    "convert",
    "count",
    "count_rules",
    "describe",
    "evaluate",
    "generate",
    "hide",
    "load",
    "match",
    "mine",
    "read",
    "recommend",
    "report",
    "rules",
]

_HOMES = {
    "count": "api.mine",
    "count_rules": "api.rules",
    "Hidden": "analyses.hide",
    "HitRates": "analyses.recommend.hit_rates",
    "Result": "results.result",
    "Transactions": "database.transactions",
}


def __getattr__(name: str) -> Any:
    # Imports are most of a small run, so a name's module is loaded when the name is first used.
    if name not in __all__:
        raise AttributeError(f"module 'huodist' has no attribute {name!r}")
    return getattr(import_module(f"huodist.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
