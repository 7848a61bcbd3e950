"""Images in Parquet files, laid out as Hugging Face publishes them."""

import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import uqcore
from tests.data.builders import hashed, write_images
from tests.data.parquet import png, shard
from tests.pipeline.builders import Listener
from uqcore.data import limits
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.file_tables import ParquetTable
from uqcore.data.inputs import open_input
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.dispatch import read_source
from uqcore.data.tables.columns import ColumnFlags
from uqcore.errors import UserError
from uqcore.pipeline.config import ValidateConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.external.new_site import read_site
from uqcore.store.cache import Cache

NAMES = ["well", "ill"]
CLASS_LABEL = {"_type": "ClassLabel", "names": NAMES}


def read(path, flags=None, **options):
    return read_source(path, ReadOptions(flags=ColumnFlags(**flags or {}), **options), path, print)


def named(source):
    return [[source.classes[k] for k in labels] for labels in source.cases["labels"]]


@pytest.mark.parametrize(
    "files",
    [
        (
            "data/train-00000-of-00002-ab12",
            "data/train-00001-of-00002-9f",
            "data/dev-00000-of-00001",
        ),
        ("default/partial-train/0000", "default/partial-train/0001", "default/validation/0000"),
        ("chest_train_2", "chest_train_10", "chest_valid"),
    ],
)
def test_each_case_has_its_own_rows_bytes_label_and_split(tmp_path, files):
    for k, file in enumerate(files):
        shard(tmp_path / f"{file}.parquet", range(9 * k, 9 * k + 9), {"label": CLASS_LABEL})
    write_images(tmp_path, "banner.png")
    source = hashed(read(tmp_path))
    assert source.classes == ("well", "ill")
    assert source.cases["hash"].tolist() == [content_hash(png(k)) for k in range(27)]
    assert named(source) == [[NAMES[k % 2]] for k in range(27)]
    assert source.cases["split"].tolist() == ["train"] * 18 + ["val"] * 9
    assert not source.warnings
    shuffled = source.cases.sample(frac=1, random_state=0)
    tasks = pickle.loads(pickle.dumps(list(source.pixels.hashers(shuffled["image"].tolist()))))
    assert [task() for task in tasks] == shuffled["hash"].tolist()


def test_listing_reads_no_image_and_hashing_reads_each_row_group_once(tmp_path, monkeypatch):
    path, reads = shard(tmp_path / "a.parquet", range(300), group=150), []
    for name in ("read", "iter_batches"):

        def spy(file, *args, original=getattr(pq.ParquetFile, name), **options):  # noqa: B008
            reads.append(args)
            return original(file, *args, **options)

        monkeypatch.setattr(pq.ParquetFile, name, spy)
    source = read(path)
    assert reads == [(["image.path", "label"],)]
    assert hashed(source).cases["hash"].tolist() == [content_hash(png(k)) for k in range(300)]
    assert [args[1] for args in reads[1:]] == [[0], [1]]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "README.md",
            "---\ndataset_info:\n  features:\n  - name: image\n    dtype: image\n  - name: y\n"
            "    dtype:\n      class_label:\n        names:\n          '0': no\n"
            "          '1': yes\n---\n",
        ),
        ("dataset_infos.json", '{"a--b": {"features": {"y": {"names": ["no", "yes"]}}}}'),
    ],
)
def test_class_names_beside_the_files(tmp_path, file, text):
    path = shard(tmp_path / "data/train.parquet", label=None, y=[0, 1, -1, 1, None, 0])
    (tmp_path / file).write_text(text)
    for source in (read(tmp_path), read(path)):
        assert named(source) == [["no"], ["yes"], ["yes"], ["no"]]
        assert len(source.skipped) == 2
    neighbour = shard(tmp_path / "other/train.parquet", label=None, y=[0, 1] * 3)
    assert read(neighbour, {"label": "y"}).classes == ("0", "1")


@pytest.mark.parametrize(
    "lists",
    [
        [[0], [0, 2], [], [1]],
        [[1, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 0]],
        [["Mass"], ["Mass", "Nodule, small"], [], ["Edema"]],
    ],
)
def test_lists_are_findings(tmp_path, lists):
    feature = {"_type": "List", "feature": {"names": ["Mass", "Edema", "Nodule, small"]}}
    source = read(
        shard(tmp_path / "a.parquet", range(4), {"labels": feature}, label=None, labels=lists)
    )
    assert source.task.multi_label
    assert named(source) == [["Mass"], ["Mass", "Nodule, small"], [], ["Edema"]]
    assert named(read(tmp_path, where=("labels!=Mass",))) == [[], ["Edema"]]


def test_plain_bytes_with_a_tables_columns_and_options(tmp_path):
    path = shard(
        tmp_path / "a.parquet",
        image=None,
        label=None,
        checksum=[b"abc"] * 6,
        scan=[png(0), None, *map(png, range(2, 6))],
        verdict=["a", "b", "c", "a", "b", "todo"],
        patient_id=[1, 1, 2, 2, 3, 3],
        split=["train"] * 4 + ["test"] * 2,
        meta=[{"age": age} for age in (40.0, None, 50.5, 1.0, 2.0, 3.0)],
    )
    with pytest.raises(UserError, match="--label-column, one of: verdict"):
        read(path)
    source = read(path, {"label": "verdict"}, where=("verdict!=todo",), rename={"c": "b"})
    assert named(source) == [["a"], ["b"], ["b"], ["a"], ["b"]]
    assert source.cases["patient"].tolist() == list("11223")
    assert source.cases["split"].tolist() == ["train"] * 4 + ["test"]
    assert source.columns["meta.age"].tolist()[:3] == ["40", "", "50.5"]
    with pytest.raises(UnreadableImage, match="no image bytes"):
        hashed(source)


def test_what_is_unclear_is_asked_and_what_is_left_out_is_said(tmp_path):
    shard(tmp_path / "eye/train-00000-of-00002.parquet")
    shard(tmp_path / "eye/test_ood-00000-of-00001.parquet")
    pictures = [{"bytes": png(k)} for k in range(6)]
    shard(tmp_path / "chest/train.parquet", image=None, front=pictures, side=pictures)
    with pytest.raises(UserError, match="several sets of Parquet files: chest, eye"):
        read(tmp_path)
    assert [n.code for n in read(tmp_path / "eye").notices] == ["missing-shards", "other-splits"]
    for name in ("64_train", "224_train"):
        shard(tmp_path / f"sizes/{name}.parquet")
    with pytest.raises(UserError, match="several sets of Parquet files: 224, 64"):
        read(tmp_path / "sizes")
    with pytest.raises(UserError, match="--image-column"):
        read(tmp_path / "chest")
    assert read(tmp_path / "chest", {"image": "side"}).pixels.column == "side"


def test_faulty_files_are_named(tmp_path, monkeypatch):
    path = shard(tmp_path / "train.parquet")
    whole = path.read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    spoilt = whole[:200] + bytes(50) + whole[250:]
    for content, fault in ((whole[:-40], "cut short"), (pointer, "lfs pull"), (spoilt, "damaged")):
        path.write_bytes(content)
        with pytest.raises(UserError, match=f"train.parquet .*{fault}"):
            hashed(read(tmp_path))
    only_paths = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    with pytest.raises(UserError, match="only the images' paths"):
        read(shard(path, image=pa.array([{"path": "a.png"}] * 6, only_paths)))
    with pytest.raises(UserError, match="only the classes 0 to 1"):
        read(shard(path, features={"label": CLASS_LABEL}, label=[0, 1, 2] * 2))
    with pytest.raises(UserError, match="has a label in 'label'"):
        read(shard(path, label=[[0.3, 0.7], [0.6, 0.4]] * 3))
    monkeypatch.setattr(limits, "MAX_PARQUET_ROWS", 5)
    with pytest.raises(UserError, match="6 images, and the limit is 5"):
        read(shard(path))


def test_features_beside_the_images_stay_features_unless_a_network_is_named(tmp_path):
    path = shard(tmp_path / "a.parquet", embedding=[[0.5] * 16] * 6)
    for network in (False, True):
        opened, decision = open_input(
            path, ReadOptions(), features=None, outputs=None, names_a_network=network, joins=False
        )
        assert isinstance(opened, ParquetTable) != network
        assert ("--features" if network else "--images") in decision


@pytest.mark.slow
def test_a_study_is_that_of_the_same_images_in_folders(tmp_path):
    path = shard(tmp_path / "rows.parquet", range(60), {"label": {"names": ["a", "b"]}})
    for k in range(60):
        (folder := tmp_path / "files" / "ab"[k % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{k}.png").write_bytes(png(k))
    options = {"backbone": "pixel-baseline", "cache": tmp_path / "cache"}
    studies = [uqcore.run(source, **options)[0] for source in (path, tmp_path / "files")]
    roles = [study.stored.cases.set_index("hash")["role"].to_dict() for study in studies]
    assert roles[0] == roles[1]
    site = shard(tmp_path / "site/test.parquet", range(60, 80), label=None).parent
    config, info = ValidateConfig("rows", site, unlabelled=True), studies[0].stored.info
    context = RunContext(Cache.at(options["cache"]), Listener())
    assert read_site(site, info, config, context).source.cases["labels"].tolist() == [()] * 20
