from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from layouts import in_partitions

import huodist
from huodist.database.partition import Amounts, Partition
from huodist.database.segments import scopes
from huodist.model.frozen import Frozen
from huodist.runtime.threads import Threads

LINES = "transaction,item,utility,shop\n1,a,1,x\n1,b,2,x\n2,a,-3,y\n3,b,4,y\n3,c,5,y\n4,c,6,z\n5,a,7,z\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "sales.csv").write_text(LINES)
    return tmp_path / "sales.csv"


def with_tills(partition):
    return partition.with_column("till", 10 * partition.ids.to_numpy())


def tills_of(partition):
    return dict(zip(partition.ids.to_pylist(), partition.columns["till"].tolist(), strict=True))


def test_a_new_column_stays_with_its_transactions(path):
    whole = with_tills(huodist.read(path).whole())
    assert tills_of(whole.take(np.array([3, 0]))) == {4: 40, 1: 10}
    assert tills_of(whole.keep(whole.values > 5)) == {4: 40, 5: 50}
    assert tills_of(Partition.join(whole.cut(3)[::-1])) == {1: 10, 2: 20, 3: 30, 4: 40, 5: 50}
    assert whole.digest != whole.with_column("till", whole.columns["till"] + 1).digest


def test_a_new_column_goes_through_scratch_space_and_into_each_segment(path):
    data = in_partitions(huodist.read(path, per="shop").through("tills", with_tills, Threads(1)), 2, stored=True)
    found = [tills_of(scope.data.whole()) for scope in scopes(data, Threads(1))]
    assert found == [{1: 10}, {2: 20, 3: 30}, {4: 40, 5: 50}]


class ReadAgain(Frozen):
    path: str

    def load(self):
        return huodist.read(self.path, per="shop", threads=1).whole()


def test_a_partition_can_come_from_any_source(path):
    data = huodist.read(path, per="shop")
    [stored] = in_partitions(data, 1, stored=True).partitions
    read_again = replace(data, partitions=(replace(stored, source=ReadAgain(path)),))
    expected = list(huodist.mine(data, min_support=1))  # a step leaves out the credit note
    assert list(huodist.mine(read_again, min_support=1)) == expected
    assert [row["items"] for row in expected if row["segment"] == "y"] == [["b", "c"], ["c"], ["b"]]


@pytest.mark.parametrize("odd", [0.0, 0.5, -1e-320, 2.0**30, -(2.0**30), -(2.0**31), 2.0**32, 1e300])
def test_amounts_are_exact_where_small_whole_values_meet_another(odd):
    values = np.random.default_rng(0).integers(-50, 50, 5000).astype(float)
    values[3000] = odd
    sums, sizes = (sum(map(Fraction, values[sign * values > 0])) for sign in (1, -1)), np.abs(values)
    assert Amounts.of(values) == Amounts(*sums, sizes[sizes > 0].min(), sizes.max())
