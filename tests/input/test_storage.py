"""Each row that the storage holds now is read, once."""

import json
import os
import struct
import sys
import zipfile

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import by_id

import huodist
from huodist import InputError
from huodist.input import reading
from huodist.runtime.storage import listing
from huodist.runtime.storage.location import locate

SALES = pa.table({"transaction": [1, 2, 3, 4], "item": [*"abcd"], "shop": ["x y/%z", "x y/%z", "w", None]})
SAVED = "transaction,item,utility\n1,tea,5\n"


def upload(folder, url):
    for file in filter(os.path.isfile, folder.rglob("*")):
        target = locate(url) / str(file.relative_to(folder))
        with target.filesystem.open_output_stream(target.path, compression=None) as stream:
            stream.write(file.read_bytes())


@pytest.fixture
def delta(tmp_path):
    """A table that had other rows at first, and then lost its second."""
    root = tmp_path / "lake" / "sales"
    deltalake.write_deltalake(root, SALES.set_column(1, "item", [["old"] * 4]), partition_by="shop")
    deltalake.write_deltalake(root, SALES, mode="overwrite")
    deltalake.DeltaTable(root).create_checkpoint()
    deltalake.DeltaTable(root).delete("transaction = 2")
    return root


def commit(root, *actions):
    version = deltalake.DeltaTable(root).version() + 1
    (root / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def run_the_advice(refusal):
    names = {}
    exec("\n".join(line.strip() for line in str(refusal.value).splitlines()[1:]), names)
    return names["sales"]


def test_a_file_is_read_once_under_any_of_its_names(write, tmp_path):
    path = write("a.csv", SAVED)
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for source in (tmp_path, tmp_path / "*.csv", [tmp_path / "hard.csv", path, tmp_path / "s*"]):
        assert by_id(huodist.read(source)) == {1: {"tea": 5}}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_of_a_zip_file_with_one_name_are_refused_if_they_differ(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for name, text in [("a.csv", SAVED), ("a.csv", SAVED), ("b.csv", SAVED), ("b.csv", SAVED.replace("5", "6"))]:
            archive.writestr(name, text)
    assert by_id(huodist.read(path / "a.csv")) == {1: {"tea": 5}}
    for source in (path, path / "b.csv"):
        with pytest.raises(InputError, match=r"2 different files called b\.csv"):
            huodist.read(source)


@pytest.mark.parametrize("name", ["b.csv", "b.csv.gz", "part-00000.parquet"])
def test_a_file_of_no_bytes_among_others_is_refused(write, tmp_path, bucket, name):
    files = [write("in/a.csv", SAVED), write("in/SUCCESS", ""), write("in/part-00000-c000.csv", "")]
    assert by_id(huodist.read(tmp_path / "in")) == {1: {"tea": 5}}
    files.append(write(f"in/{name}", ""))
    upload(tmp_path / "in", f"{bucket}/in")
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    for source in (tmp_path / "in", tmp_path / "in/*", files, tmp_path / "in.zip", f"{bucket}/in"):
        with pytest.raises(InputError, match=f"{name} has no bytes"):
            huodist.read(source)


def test_a_file_of_no_bytes_that_is_not_in_a_delta_tables_log_does_no_harm(delta):
    (delta / "failed.parquet").touch()
    assert list(by_id(huodist.read(delta))) == [1, 3, 4]


@pytest.mark.parametrize("where", ["here", "on workers", "in a bucket"])
@pytest.mark.parametrize("content", [SALES.set_column(1, "item", [[*"abce"]]), None], ids=["rewritten", "half written"])
def test_a_file_that_changes_during_the_read_is_refused(tmp_path, monkeypatch, request, where, content):
    folder = locate(request.getfixturevalue("bucket") if where == "in a bucket" else tmp_path)
    client = request.getfixturevalue("cluster_client") if where == "on workers" else None
    file, plan_reading = folder / "a.parquet", reading.plan_reading
    pq.write_table(SALES, file.path, filesystem=file.filesystem)
    if file.is_local:
        os.utime(file.path, (0, 0))

    def plan_and_rewrite(*given):
        plan = plan_reading(*given)
        with file.filesystem.open_output_stream(file.path) as stream:
            pq.write_table(content, stream) if content else stream.write(b"PAR1")
        return plan

    monkeypatch.setattr(reading, "plan_reading", plan_and_rewrite)
    with pytest.raises(InputError, match=r"a\.parquet changed while it was read"):
        huodist.read(file, client=client)


def test_a_delta_table_gives_its_current_rows_by_any_path(delta, tmp_path):
    (tmp_path / "link").symlink_to(delta / "shop=w")
    for source in (delta, delta.parent, delta / "*/*.parquet", list(delta.rglob("shop=*/*.parquet"))):
        assert by_id(huodist.read(source)) == {1: {"a": 1}, 3: {"c": 1}, 4: {"d": 1}}
    for source in (delta / "shop=w", tmp_path / "link"):
        assert by_id(huodist.read(source, per="shop")) == {3: {"c": 1}}
    assert huodist.read(delta, per="shop").segment_ids.to_pylist() == ["w", "x y/%z"]
    with pytest.raises(InputError, match="no current rows of its Delta table"):
        huodist.read(delta / "_delta_log")


def test_a_delta_table_in_a_bucket_or_on_workers(delta, bucket, cluster_client):
    upload(delta, f"{bucket}/sales")
    assert list(by_id(huodist.read(f"{bucket}/sales", where="shop is not null"))) == [1, 3]
    assert list(by_id(huodist.read(f"{bucket}/sales/shop=w/"))) == [3]
    assert list(by_id(huodist.read(delta, where="shop = x y/%z", client=cluster_client))) == [1]


@pytest.mark.parametrize("source", ["lake", "lake/*/*/*.parquet", "lake/region=north"])
def test_a_delta_table_is_found_among_many_folders_whatever_its_name(delta, bucket, monkeypatch, source):
    monkeypatch.setattr(listing, "_MANY_FOLDERS", 2)
    upload(delta, f"{bucket}/lake/region=north")
    plain = locate(f"{bucket}/lake/region=south/shop=v/a.parquet")
    pq.write_table(pa.table({"transaction": [9], "item": ["z"]}), plain.path, filesystem=plain.filesystem)
    others = {} if source.endswith("north") else {9: {"z": 1}}
    assert by_id(huodist.read(f"{bucket}/{source}")) == {1: {"a": 1}, 3: {"c": 1}, 4: {"d": 1}} | others


@pytest.mark.parametrize("on_workers", [False, True])
def test_a_nested_field_that_a_delta_table_gained_is_null_in_its_older_files(tmp_path, request, on_workers):
    client = request.getfixturevalue("cluster_client") if on_workers else None
    old = [{"transaction": 1, "buyer": {"id": 7}, "lines": [{"sku": "a"}, {"sku": "b"}]}]
    new = [{"transaction": 2, "buyer": {"id": 8, "town": "x"}, "lines": [{"sku": "c", "deal": 5}], "van": {"id": 3}}]
    for rows in (old, new):
        deltalake.write_deltalake(tmp_path, pa.Table.from_pylist(rows), mode="append", schema_mode="merge")
    for name in ("buyer.town", "lines.deal", "van.id"):
        for test, expected in {"is null": {1: {"a": 1, "b": 1}}, "is not null": {2: {"c": 1}}}.items():
            assert by_id(huodist.read(tmp_path, item="lines.sku", where=f"{name} {test}", client=client)) == expected


def test_a_column_that_a_delta_table_gained_is_null_in_its_older_files(delta, cluster_client):
    later = pa.table({"transaction": [5], "item": ["e"], "shop": ["z"], "who": [7]})
    deltalake.write_deltalake(delta, later, mode="append", schema_mode="merge")
    for client in (None, cluster_client):
        assert list(by_id(huodist.read(delta, where="who is null", client=client))) == [1, 3, 4]


def test_a_delta_table_that_lacks_a_file_or_its_library_is_refused(delta, monkeypatch):
    os.remove(deltalake.DeltaTable(delta).file_uris()[0])  # noqa: PTH107
    with pytest.raises(InputError, match="no such file"):
        huodist.read(delta)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match="pip install deltalake"):
        huodist.read(delta)


def test_deletion_vectors_are_refused_with_a_call_that_works(tmp_path):
    deltalake.write_deltalake(tmp_path, SALES)
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert len(huodist.read(tmp_path)) == 4

    first = map(json.loads, (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    [added] = [action["add"] for action in first if "add" in action]
    rows = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 0, 1)  # a Roaring bitmap of 0 and 1
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    z85 = "".join(digits[word // 85**at % 85] for word in struct.unpack(">9I", rows) for at in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": z85, "sizeInBytes": len(rows), "cardinality": 2}
    commit(
        tmp_path, {"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}}
    )
    with pytest.raises(InputError, match="a Delta table with deletion vectors") as refusal:
        huodist.read(tmp_path)
    assert list(by_id(run_the_advice(refusal))) == [3, 4]


def test_column_mapping_is_refused_with_a_call_that_works(tmp_path):
    deltalake.write_deltalake(tmp_path, SALES, configuration={"delta.columnMapping.mode": "name"})
    with pytest.raises(InputError, match="a Delta table with column mapping") as refusal:
        huodist.read(tmp_path)
    assert run_the_advice(refusal).item_ids.to_pylist() == [*"abcd"]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (["metadata/v9.metadata.json", "metadata/v10.metadata.json"], r"(?s)Iceberg.*from_metadata\(.*v10\.metadata"),
        ([".hoodie/hoodie.properties"], r"(?s)Hudi.*HudiTable\("),
    ],
)
def test_iceberg_and_hudi_are_refused_from_any_path(write, tmp_path, marks, message):
    for mark in marks:
        write(f"sales/{mark}", "{}")
    pq.write_table(SALES, file := write("sales/data/day=1/a.parquet", ""))
    for source in (tmp_path, *file.parents[:3], file, tmp_path / "**/*.parquet", tmp_path / "sales" / marks[0]):
        with pytest.raises(InputError, match=message):
            huodist.read(source)
