import pickle
from dataclasses import FrozenInstanceError, asdict, field, replace

import pytest

from huodist.model.frozen import Frozen


class Line(Frozen):
    item: str
    units: int = 1
    notes: list = field(default_factory=list, compare=False, repr=False)


class PricedLine(Line):
    price: float = field(kw_only=True)


class Basket(Frozen, eq=False):
    size: int


def test_it_is_a_dataclass():
    line = PricedLine("tea", price=2.5)
    assert asdict(replace(line, units=3)) == {"item": "tea", "units": 3, "notes": [], "price": 2.5}
    assert repr(line) == "PricedLine(item='tea', units=1, price=2.5)"
    assert pickle.loads(pickle.dumps(line)) == line
    assert line.notes is not PricedLine("tea", price=2.5).notes


def test_equal_values_are_of_one_class_and_have_one_hash():
    assert len({Line("tea"), Line(units=1, item="tea", notes=["green"])}) == 1
    assert Line("tea") != Line("tea", 2)
    assert Line("tea") != PricedLine("tea", price=1)
    assert len({Basket(1), Basket(1)}) == 2


@pytest.mark.parametrize(
    "call",
    [Line, lambda: Line("tea", size=1), lambda: Line("tea", item="mug"), lambda: PricedLine("tea", 1, [], 2.5)],
    ids=["missing", "unknown", "twice", "too many"],
)
def test_wrong_arguments_are_refused(call):
    with pytest.raises(TypeError, match="takes item, units, notes"):
        call()


def test_it_cannot_change():
    with pytest.raises(FrozenInstanceError):
        Line("tea").units = 2
    with pytest.raises(FrozenInstanceError):
        del Line("tea").units
