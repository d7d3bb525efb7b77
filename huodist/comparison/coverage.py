"""A first or last period that the data covers only in part."""

from collections.abc import Iterator
from datetime import date

from huodist.input.parse.periods import Period
from huodist.model.origin import Origin


def partial_periods(period: Period, first: object, last: object, origin: Origin) -> Iterator[str]:
    """A sentence for each of these two labels whose period has days before the data's first or after its last."""
    try:
        start, end = (date.fromisoformat(moment[:10]) for moment in origin.span or origin.period or ())
    except ValueError:  # no time is known
        return
    for which, label in (("first", first), ("last", last)):
        opens, closes = (moment.date() for moment in period.bounds(label))
        covered, days = (min(closes, end) - max(opens, start)).days + 1, (closes - opens).days + 1
        if 0 < covered < days:
            yield (
                f"The data covers only {covered} of the {days} days of the {which} {period.name}, {label}. "
                f"Its rates are of those days, which can be unlike the whole {period.name}."
            )
