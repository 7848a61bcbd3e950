import duckdb
import numpy as np
import pytest

from uqcore.errors import UserError
from uqcore.store.shards import Shards

VECTORS = np.random.default_rng(0).normal(size=(400, 32)).astype(np.float32)
HASHES = [f"{n:032x}" for n in range(400)]


def fill(shards, rows=range(400)):
    with shards.writer() as put:
        for row in rows:
            put(HASHES[row], VECTORS[row].tobytes(), f"note {row}")
    return shards


@pytest.fixture
def shards(tmp_path, monkeypatch):
    monkeypatch.setattr("uqcore.store.shards.ROWS_PER_SHARD", 200)
    monkeypatch.setattr("uqcore.store.shards.SECONDS_PER_SHARD", np.inf)
    return fill(Shards(tmp_path / "first"))


def test_vectors_come_back_in_the_order_asked_for(shards):
    rows = [399, 3, 199, 3, 130, 200]
    assert len(shards.files()) == 2
    assert np.array_equal(shards.vectors([HASHES[row] for row in rows]), VECTORS[rows])
    assert shards.missing(["new", HASHES[0], "new"]) == ["new"]


def test_an_empty_folder_holds_nothing(tmp_path):
    shards = Shards(tmp_path / "none")
    assert shards.missing(HASHES) == HASHES
    assert list(shards.values(HASHES)) == list(shards.values([])) == []


def test_an_interrupted_run_keeps_what_it_had(tmp_path):
    shards = Shards(tmp_path)
    with pytest.raises(KeyboardInterrupt), shards.writer() as put:
        put("first", b"1234", "")
        raise KeyboardInterrupt
    assert shards.missing(["first", "second"]) == ["second"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:5000], lambda data: data[:5000] + b"rubbish!" + data[5008:]],
    ids=["cut", "overwritten"],
)
def test_damage_is_never_served_and_only_that_shard_is_redone(shards, damage):
    file = shards.files()[0]
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match="missing or damaged"):
        shards.vectors(HASHES)
    assert shards.drop_damaged() == 1
    lost = shards.missing(HASHES)
    assert len(lost) == 200
    fill(shards, map(HASHES.index, lost))
    assert np.array_equal(shards.vectors(HASHES), VECTORS)


def test_a_reader_sees_a_shard_that_another_process_mended(shards):
    file = shards.files()[0]
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert len(shards.missing(HASHES)) == 200
    file.write_bytes(whole)
    assert shards.missing(HASHES) == []


def test_adopting_copies_only_what_is_wanted_with_its_notes(shards, tmp_path):
    own = fill(Shards(tmp_path / "second"), [7])
    own.adopt([own, Shards(tmp_path / "empty"), shards], [HASHES[7], "new", HASHES[300]])
    assert own.index()["note"].to_dict() == {HASHES[7]: "note 7", HASHES[300]: "note 300"}
    assert np.array_equal(own.vectors([HASHES[300]]), VECTORS[[300]])


def test_duckdb_reads_the_shards(shards):
    with duckdb.connect() as database:
        table = database.read_parquet(str(shards.folder / "*.parquet"))
        rows = table.select("hash, value").order("hash").fetchall()
    assert rows == list(zip(HASHES, map(np.ndarray.tobytes, VECTORS), strict=True))
