"""The numbers that users give as options, read in exact decimal arithmetic."""

import math
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from huodist.errors import InputError
from huodist.model.frozen import Frozen

Number = int | float | str | Decimal | Fraction


class Threshold(Frozen):
    """An amount, or a fraction of a whole that is known only once the data is read."""

    value: Fraction
    relative: bool

    def of(self, total: int | Fraction) -> Fraction:
        return self.value * total if self.relative else self.value

    def count_of(self, transactions: int) -> int:
        """The threshold as a number of transactions, rounded up."""
        return max(1, math.ceil(self.of(transactions)))


def support(flag: str, given: Number) -> Threshold:
    """`50` is a count; `0.005`, `0.5%` and `1.0` are fractions of the transactions."""
    examples = "a count such as 50, or a fraction such as 0.005 or 0.5%"
    value, percent = _read(flag, given, examples)
    relative = percent or value < 1 or (value == 1 and not str(given).strip().isdigit())
    if value <= 0 or (relative and value > 1):
        raise InputError(f"{flag} must be above 0 and at most 100%, and is {given}. Give {examples}.")
    if not relative and value.denominator > 1:
        raise InputError(f"{flag} {given} is not a whole count. Did you mean {given}%?")
    return Threshold(value, relative)


def fraction(flag: str, given: Number) -> Fraction:
    """Read a fraction from 0 to 1, written as `0.3` or `30%`."""
    value, percent = _read(flag, given, "a fraction such as 0.3 or 30%")
    if not 0 <= value <= 1:
        fix = f"Did you mean {given}%?" if not percent and 1 < value <= 100 else "Give one such as 0.3 or 30%."
        raise InputError(f"{flag} must be a fraction from 0 to 1, and is {given}. {fix}")
    return value


def amount(flag: str, given: Number) -> Threshold:
    """Read an amount such as `2500`, or a share of a total such as `1%`."""
    return Threshold(*_read(flag, given, "an amount such as 2500, or a percentage such as 1%"))


def ratio(flag: str, given: Number) -> Fraction:
    """A number that is not negative, such as a lift."""
    value, _ = _read(flag, given, "a number such as 1.5")
    if value < 0:
        raise InputError(f"{flag} can't be negative, and is {given}. Give a number such as 1.5.")
    return value


def whole(flag: str, given: Number | None, least: int = 1, most: int = 2**62) -> int | None:
    """A whole number in a range, or None where the option was not given."""
    if given is None:
        return None
    value, percent = _read(flag, given, "a whole number")
    if percent or value.denominator > 1 or value < least:
        raise InputError(f"{flag} must be a whole number of at least {least}, and is {given}.")
    if value > most:
        raise InputError(f"{flag} can be at most {most:,}, and is {given}.")
    return int(value)


def _read(flag: str, given: Number, examples: str) -> tuple[Fraction, bool]:
    """The exact value, and whether it was a percentage. A float counts as the decimal that it prints as."""
    if isinstance(given, Fraction):
        return given, False
    text = str(given).strip()
    try:
        number = Decimal(text.removesuffix("%"))
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or abs(number.adjusted()) > 300:
        raise InputError(f"{flag} can't read {given!r} as a number. Give {examples}.")
    percent = text.endswith("%")
    return Fraction(number) / (100 if percent else 1), percent
