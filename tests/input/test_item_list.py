import pytest

from huodist import InputError
from huodist.input.item_list import ItemList
from huodist.model.arrays import strings


def test_a_list_that_is_not_utf8_is_refused_since_its_names_would_match_nothing(tmp_path):
    (path := tmp_path / "stock.txt").write_text("Café\nTea\n", "utf-8-sig")
    assert ItemList.of(path).flags(strings(["Café", "Mug", "Tea"]), None).tolist() == [True, False, True]
    path.write_text("Café\nTea\n", "cp1252")
    with pytest.raises(InputError, match="is not UTF-8"):
        ItemList.of(path)
