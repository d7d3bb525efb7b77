"""Files in the forms in which programs and papers publish them."""

import json

import exports
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, by_id
from exports import as_text

import huodist
from huodist import InputError
from huodist.input.lines.encoding import read_batch
from huodist.input.options import Options
from huodist.input.readers.choice import open_sources
from huodist.input.reading import plan_reading

BASKETS = [sorted(set(basket)) for basket in exports.baskets()]
NUMBERS = {name: 100 + at for at, name in enumerate(exports.PRICES)}


def as_advised(source):
    return huodist.read(source, **huodist.describe(source).options)


def items_of(transactions):
    return [sorted(basket) for basket in baskets_of(transactions)]


def test_a_cell_gives_quantities_if_its_column_is_named_for_them_too():
    cells = {"sold": ["2 x Tea, Mug, 4 x 6 frame", "Tea x 3, 1.5× Tea, Box x2", "", "2 x frame 4 x 6"]}
    read = huodist.read(cells, item="sold", quantity="sold", item_separator=",")
    assert baskets_of(read) == [{"Tea": 2, "Mug": 1, "4 x 6 frame": 1}, {"Tea": 4.5, "Box": 2}, {}, {"frame 4 x 6": 2}]


def test_counted_cells_get_a_reading(write):
    rows = [[at, ", ".join(f"{1 + at % 3} x {name}" for name in basket), 9.5] for at, basket in enumerate(BASKETS)]
    read = as_advised(write("orders.csv", as_text([["Order ID", "Items in order", "Total"], *rows])))
    assert baskets_of(read) == [dict.fromkeys(basket, 1 + at % 3) for at, basket in enumerate(BASKETS)]


@pytest.mark.parametrize("role", [{"customer": "name"}, {"per": "name"}, {"where": "name = Al"}, {"per": "price"}])
def test_a_column_with_a_default_name_can_describe_the_row_of_joined_items(role):
    columns = {"name": ["Al"], "item": ["tea, mug"]} | ({"price": [3]} if "price" in role.values() else {})
    assert baskets_of(huodist.read(columns, item_separator=",", **role)) == [{"tea": 1, "mug": 1}]


@pytest.mark.parametrize("options", [{"format": "wide"}, {"format": "attributes"}, {"item_separator": ","}])
def test_bytes_that_are_no_text_name_their_column(options):
    with pytest.raises(InputError, match=r"column item .* no UTF-8 text"):
        huodist.read(pa.table({"item": [b"\xff", b"a"]}), **options)


@pytest.mark.parametrize("options", [{"format": "baskets"}, {"format": "wide"}, {"item_separator": ";"}])
def test_an_open_quote_that_swallows_baskets_is_refused(read_text, options):
    with pytest.raises(InputError, match=r"row 2: .*quote"):
        read_text('item,b,c\n"big tea\njam,mug,pen\nbig pot"\nmug\n', separator=",", **options)


def test_each_line_of_a_cell_can_be_an_item(read_text):
    assert items_of(read_text('item\n"tea\r\nmug"\n', item_separator=r"\n")) == [["mug", "tea"]]


@pytest.mark.parametrize("word", ["NA", "nan", "NULL"])
def test_a_word_that_pads_rows_is_no_item(write, word):
    rows = [[*basket, *[word] * 8][:8] for basket in BASKETS]
    path = write("padded.csv", as_text([[f"Item {at}" for at in range(1, 9)], *rows]))
    with pytest.raises(InputError, match=f"--where 'item != {word}'"):
        huodist.read(path, format="wide")
    assert items_of(as_advised(path)) == BASKETS


def test_a_total_that_is_named_in_the_place_of_an_item_is_no_item(write):
    rows = [
        [at, *line]
        for at, basket in enumerate(BASKETS)
        for line in [*((name, 2.5) for name in basket), ("Subtotal", 2.5 * len(basket))]
    ]
    path = write("bills.csv", as_text([["Bill", "Product", "Amount"], *rows]))
    with pytest.raises(InputError, match="--where 'Product != Subtotal'"):
        huodist.read(path, transaction="Bill", item="Product", utility="Amount")
    assert items_of(as_advised(path)) == BASKETS


def test_an_item_can_be_called_total_or_na():
    assert len(huodist.read([["Total", "NA"]] * 9, format="baskets").item_ids) == 2
    assert len(huodist.read([{"Total": 3, "Colgate": 2}] * 9).item_ids) == 2


def test_numbered_lines_without_a_header_are_no_baskets(write):
    rows = [[at, 1 + (at + len(name)) % 3, NUMBERS[name]] for at, basket in enumerate(BASKETS, 1) for name in basket]
    assert items_of(as_advised(write("lines.csv", as_text(rows)))) == [sorted(map(NUMBERS.get, it)) for it in BASKETS]


def test_one_record_can_hold_all_orders(write):
    orders = [{"id": 50 + at, "lines": [{"sku": name} for name in basket]} for at, basket in enumerate(BASKETS)]
    assert items_of(as_advised(write("all.json", json.dumps({"data": orders, "page": 1})))) == BASKETS


def test_a_frame_saved_by_columns_gets_no_reading(write):
    with pytest.raises(InputError, match="orient='records'"):
        huodist.describe(write("frame.json", pd.DataFrame({"transaction": [1, 1], "item": ["a", "b"]}).to_json()))


@pytest.mark.parametrize("name", ["temporal.txt", "temporal.csv"])
def test_a_time_can_be_the_first_field_of_utility_lines(read_text, name):
    text = "1:Rye bread\tJam:4.5:3\t1.5\n5:Jam:2:2\n"
    assert baskets_of(read_text(text, name)) == [{"Rye bread": 3, "Jam": 1.5}, {"Jam": 2}]
    assert baskets_of(read_text(text, name, where="time > 1")) == [{"Jam": 2}]


def test_times_that_lead_lines_or_sets_are_no_items(read_text):
    assert items_of(read_text("".join(f"{at}\t70\t80\n" for at in range(1, 12)), "a.txt")) == [[70, 80]] * 11
    assert items_of(read_text("<0> 1 -1 <12> 2 3 -1 -2\n", "b.txt")) == [[1, 2, 3]]
    assert baskets_of(read_text("7:3:3:100\n8:4:4:101\n", "c.txt")) == [{7: 3}, {8: 4}]


def test_the_column_of_a_folder_can_be_ignored(write):
    path = write("shop=north/a.csv", "id,tea,mug\n4,1,0\n")
    assert by_id(huodist.read(path, format="onehot", transaction="id", ignore="shop")) == {4: {"tea": 1}}


def test_an_array_of_three_dimensions_is_refused():
    with pytest.raises(InputError, match="two dimensions"):
        huodist.read(np.ones((2, 2, 2)))


@pytest.mark.parametrize("fault", ['{"item": ["b"], "price": [null]}', '{"item": ["b"],}', '{"item": ["b"'])
def test_a_fault_in_json_lines_has_the_number_of_its_line(read_text, fault):
    with pytest.raises(InputError, match="row 5"):
        read_text(f'\n{{"item": ["a"],\n "price": [2]}}\n\n{fault}\n', "a.jsonl", price="price")


def test_text_in_another_encoding_names_its_row(read_text):
    with pytest.raises(InputError, match="row 20002 near"):
        read_text(("transaction,item\r\n" + "1,tea\r\n" * 20000 + "2,café\r\n").encode("cp1252"))


TEXTS = {
    "a.jsonl": ("".join(json.dumps({"item": basket}) + "\n" for basket in BASKETS), {}),
    "a.txt": ("@ITEM=1=tea\n" * 60 + "".join(f"1 {at + 2}:3:1 2\n\n" for at in range(200)), {}),
    "table.txt": (as_text([["transaction", "item"], *([at // 3, at % 7] for at in range(400))], "\t"), {}),
    "a.csv": ("# baskets\n" + as_text(BASKETS, ";"), {"format": "baskets"}),
}


@pytest.mark.parametrize("name", TEXTS)
def test_the_parts_of_a_text_file_have_the_lines_of_the_whole(write, name):
    text, options = TEXTS[name][0], Options.of(**TEXTS[name][1])
    [source], _ = open_sources(write(name, text), options, threads=1)
    plan, _ = plan_reading([source], options)

    def contents(sources):
        blocks = [lines for part in sources for lines, _ in read_batch(plan, [(0, part)])]
        return [it.ids["item"][at].as_py() for it in blocks for at in it.items.tolist()], sum(it.rows for it in blocks)

    assert len(parts := source.cut(plan, 300)) > 3
    assert contents(parts) == contents([source])


def test_lists_of_text_can_span_row_groups(tmp_path):
    baskets = [[f"item {at // 1000}", f"other {at % 3}"] for at in range(5000)]
    cells = {"item": baskets, "lines": [[{"sku": name, "n": "2"} for name in basket] for basket in baskets]}
    pq.write_table(pa.table(cells), path := tmp_path / "a.parquet", row_group_size=700)
    assert items_of(huodist.read(path)) == baskets
    read = huodist.read(path, item="lines.sku", name="lines.sku", quantity="lines.n", where="lines.sku != x")
    assert baskets_of(read) == [dict.fromkeys(basket, 2) for basket in baskets]


def test_a_number_beside_columns_of_true_and_false_is_no_item():
    rows = [{"party": at % 4} | {name: name in basket for name in NUMBERS} for at, basket in enumerate(BASKETS)]
    assert items_of(as_advised(pd.DataFrame(rows))) == BASKETS


def test_blank_members_of_lists_do_not_upset_the_advice(tmp_path):
    frame = pd.DataFrame({"sku": [["tea", ""], ["NA", "mug"], ["tea"]], "size": [4, 9, 2], "shop": "north"})
    frame.to_parquet(tmp_path, partition_cols=["shop"])
    assert "no_values=True" in huodist.read(tmp_path, item="sku").origin.unnamed_values
