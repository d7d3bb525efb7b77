"""Once the transaction and the item are known: the item's name, a line's value, the customer and the time."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
import pyarrow.compute as pc

from huodist.input.guess.evidence import Field, best
from huodist.input.guess.guesses import Keywords
from huodist.input.guess.sample import Sample
from huodist.input.plan.headings import folded
from huodist.input.plan.options import VALUE_ROLES

_MOST_UNNAMED = 6
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def other_roles(sample: Sample, key: Field, item: Field, context: bool) -> Keywords:
    fields = [field for field in sample.free if field.name not in (*key.names, item.name)]
    keywords = _name(fields, item) | _values(sample, fields, key, item)
    return keywords | (who_and_when(sample, key) if context else {})


def _name(fields: Sequence[Field], item: Field) -> Keywords:
    """An id has one name, and few ids share theirs."""
    fitting = [
        field
        for field in fields
        if field.kind == "text" and field.filled >= 0.5 and not field.is_code and not item.fixes(field) < 0.8
        if not field.says("customer") and field.distinct >= item.distinct * (0.3 if field.says("name") else 0.9)
    ]
    if name := best(fitting, "name", least=0 if item.is_code and item.repeats else 2 - item.is_code):
        return {"name": name.name}
    # A column that is called `name` serves unasked, and this one names something else.
    return {"name": item.name} if any(folded(field.name) == "name" for field in fields) else {}


def _values(sample: Sample, fields: Sequence[Field], key: Field, item: Field) -> Keywords:
    options = sample.options
    if options.no_values or {"utility", "price"} & set(options.columns):
        return {}
    numbers = [field for field in fields if field.is_number and field.filled >= 0.9 * item.filled]
    numbers = [field for field in numbers if not field.says("aside")]
    quantity = sample.named("quantity") or best(numbers, "quantity", least=2)
    numbers = [field for field in numbers if not key.is_numbered_by(field)]
    amounts = [field for field in numbers if field is not quantity and not is_total(field, key, item)]
    amounts = [field for field in amounts if field.kind == "amount" or not (field.says("id") or field.is_row_number)]
    price = best([field for field in amounts if field.says("utility") < 2.5], "price")
    if not quantity and (counts := [field for field in numbers if field.is_count and field is not price]):
        quantity = best(counts, "quantity") if price else None
    value = best([field for field in amounts if field not in (price, quantity)], "utility", least=2)
    if not price and not value:
        quantity, price, value = _unnamed(sample, numbers, amounts, quantity)
    if quantity and (amount := value or price):
        return {"quantity": quantity.name, _role_beside(quantity, amount, item, bool(value)): amount.name}
    if amount := value or price:
        return {"utility" if value else "price": amount.name}
    if quantity:  # a column that is called `price` would serve unasked
        unasked = sample.spelled("price") or sample.spelled("utility")
        return {"quantity": quantity.name, "utility": unasked and quantity.name}
    return {"no_values": any(field.is_number or folded(field.name) in VALUE_ROLES for field in fields)}


def is_total(amount: Field, key: Field, item: Field, least: int = 1) -> bool:
    """An order's total is the same on all its lines, whatever their items. It takes `least` orders to show that."""
    alike = key.steadies(amount.numbers, item.codes)
    if np.isnan(alike):
        return least == 1 and "order" in amount.name.casefold()
    of_item = amount.says("price") and item.fixes(amount) >= 0.9  # where a basket's items cost the same
    return alike >= 0.9 and amount.distinct > 1 and not of_item and int((key.counts > 1).sum()) >= least


def _role_beside(quantity: Field, amount: Field, item: Field, named_as_value: bool) -> str:
    """Among an item's lines, a unit's price stays the same, and a line's value grows with the quantity."""
    sold = np.where(quantity.numbers > 0, quantity.numbers, np.nan)
    stays, grows = (item.steadies(numbers, np.nan_to_num(sold)) for numbers in (amount.numbers, amount.numbers / sold))
    if folded(amount.name) != "utility" and abs(stays - grows) > 0.5:
        return "price" if stays > grows else "utility"
    return "utility" if named_as_value else "price"


def _unnamed(
    sample: Sample, numbers: Sequence[Field], amounts: Sequence[Field], quantity: Field | None
) -> tuple[Field | None, Field | None, Field | None]:
    """The quantity, the price and the value, where no name gives the last two away."""
    counts = [quantity] if quantity else [field for field in numbers if field.is_count and not field.is_flag]
    for count, (price, value) in product(counts[:_MOST_UNNAMED], permutations(amounts[:_MOST_UNNAMED], 2)):
        if count not in (price, value) and np.isclose(count.numbers * price.numbers, value.numbers, 0.01).mean() > 0.9:
            return count, None, value
    money = [field for field in amounts if field.kind == "amount"]
    if len(money) != 1:
        return quantity, None, best(amounts, "utility")
    if sample.options.no_header and len(counts) == 1:
        return counts[0], money[0], None
    return quantity, None, money[0]


def who_and_when(sample: Sample, key: Field) -> Keywords:
    """A transaction has one customer, and one day."""
    people = [field for field in sample.fields if field.distinct > 1 and field.kind in ("whole", "text")]
    customer = best([field for field in people if field.says("customer") and not key.fixes(field) < 1], "customer")
    dates = [field for field in sample.fields if field.kind in ("day", "moment") and field.filled]
    dates = sorted((field for field in dates if not key.fixes(field.by_day()) < 0.9), key=lambda field: -field.filled)
    time = best(dates, "time", least=0)
    when = _readable(time, sample.options.date_format) if time else {}
    return ({"customer": customer.name} if customer else {}) | when


def _readable(time: Field, given: tuple[str, ...]) -> Keywords:
    """The time and its form, unless the sample leaves open whether the day or the month comes first."""
    if given or time.share(r"^\d{4}[-/.]\d\d?[-/.]\d\d?") == 1:
        return {"time": time.name}
    year = "%Y" if time.share(r"^\d+\D\d+\D\d{4}") else "%y"
    days = [mark.join([*order, year]) for mark in "/.-" for order in permutations(["%d", "%m"])]
    forms = [day + clock for day in days for clock in _CLOCKS if not day.startswith("%m.")]
    fitting = [form for form in forms if not pc.strptime(time.texts, form, "s", error_is_null=True).null_count]
    return {"time": time.name, "date_format": fitting[0]} if len(fitting) == 1 else {}
