import json
from dataclasses import asdict

import duckdb
import numpy as np
import pytest
from PIL import Image

import uqcore
from tests.backbones.builders import TINY
from tests.cli.conftest import cli  # noqa: F401
from tests.pipeline.builders import CLASSES, labelled_folder
from tests.pipeline.new_images import STRIPES, another_file
from uqcore.pipeline.prediction import model as study_model
from uqcore.store.study_file import read_study


def held_out(study, folder, count=4):
    return [folder / name for name in study.pool.cases.query("role == 'test'")["image"][:count]]


def test_python_gives_what_the_command_gives(cli, study, folder, cache):  # noqa: F811
    files = held_out(study, folder)
    flags = ("--dataset", "tiles", "--method", "raps", "--alpha", 0.2, "--per-class", "--json")
    found = uqcore.predict(files, "tiles", method="raps", alpha=0.2, per_class=True, cache=cache)
    assert list(map(asdict, found)) == json.loads(cli("predict", *files, *flags).out)


def test_every_form_of_an_image_gets_its_exported_p_values(study, folder):
    files = held_out(study, folder)
    table = study.export().set_index("image").filter(like="p_value:")
    expected = table.loc[[file.name for file in files]].to_numpy().tolist()
    pictures = [Image.open(file) for file in files]
    batch = np.stack(pictures)
    for images in (files, map(str, files), pictures, batch, list(batch), batch / 255):
        assert [list(each.p_values.values()) for each in uqcore.predict(images, study)] == expected
    for image in (files[0], pictures[0], batch[0]):
        [alone] = uqcore.predict(image, study)
        assert list(alone.p_values.values()) == expected[0]


def test_an_unfamiliar_image_warns_and_is_marked(study):
    with pytest.warns(UserWarning, match="unfamiliar.*image 0") as caught:
        [answer] = uqcore.predict(STRIPES, study)
    assert caught[0].filename == __file__
    assert (answer.familiar, answer.withheld) == (False, True)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (7, "not int"),
        ("absent.png", "absent.png"),
        (np.zeros((2, 3, 8, 8), np.uint8), r"not \(3, 8, 8\)"),
        (np.zeros((3, 8, 8), np.uint8), "one colour image or three grey ones"),
        (b"\x89PNG", "not bytes"),
        (Image.new("HSV", (8, 8)), "cannot be read.*HSV"),
        (np.full((8, 8, 3), -1.5), "before any normalisation"),
    ],
)
def test_what_is_no_image_is_refused(study, image, cause):
    with pytest.raises(uqcore.UserError, match=cause):
        uqcore.predict(image, study)


@pytest.mark.filterwarnings("ignore:These images")
def test_a_pack_gives_the_same_sets_and_names_nobody(cli, study, folder, tmp_path):  # noqa: F811
    pack, new = tmp_path / "tiles.uqcore", tmp_path / "new"
    assert cli("pack", "tiles", "--backbone", study.backbone, "--out", pack).code == 0
    new.mkdir()
    for file in held_out(study, folder, 8):
        (new / file.name).write_bytes(another_file(file))
    Image.fromarray(STRIPES).save(new / "stripes.png")
    for options in (
        {},
        {"method": "raps", "calibration": "none", "per_class": True},
        {"method": "aps", "must_not_miss": {CLASSES[0]: 0.1}},
    ):
        elsewhere = uqcore.predict(new, pack, cache=tmp_path / "empty", **options)
        assert elsewhere == uqcore.predict(new, study, **options)
    assert elsewhere[-1].withheld
    assert "Set: " in cli("predict", new, "--dataset", pack).out
    with duckdb.connect(pack, read_only=True) as database:
        tables = [name for (name,) in database.sql("SHOW TABLES").fetchall()]
        text = str([database.table(name).fetchall() for name in tables])
    cases = study.stored.cases
    names = [*cases["image"], *(f"'{patient}'" for patient in cases["patient"]), *cases["hash"]]
    assert not [name for name in (*names, str(folder), "north") if name in text]


def test_a_pack_names_no_table(cli, cache, tmp_path):  # noqa: F811
    images, pack = labelled_folder(tmp_path / "few", 30), tmp_path / "few.uqcore"
    (images / "Jane Doe.csv").write_text("drug,dose\n" + "aspirin,high\n" * 3)
    [study] = uqcore.run(images, name="jd", backbone="pixel-baseline", cache=cache, progress=False)
    assert "Jane Doe" in str(study.info.warnings)
    assert cli("pack", "jd", "--out", pack).code == 0
    warnings = str(read_study(pack).info.warnings)
    assert "Jane" not in warnings and "names a table" in warnings and "Too few" in warnings


@pytest.mark.parametrize(
    "option",
    [
        {"alpha": [0.1, 0.2]},
        {"method": None},
        {"per_class": "no"},
        {"must_not_miss": ["Normal"]},
        {"second": False},
        {"device": 0},
        {"weights": {"bias": np.zeros(2)}},
    ],
)
def test_an_option_of_the_wrong_type_is_named(study, option):
    with pytest.raises(uqcore.UserError, match=f"`{next(iter(option))}` must be"):
        uqcore.predict(STRIPES, study, **option)


def test_another_file_is_no_pack(folder):
    with pytest.raises(uqcore.UserError, match="not a file from `uqcore pack`"):
        uqcore.predict(folder / "0000.png", folder / "labels.csv")


@pytest.mark.filterwarnings("ignore:These images")
def test_a_moved_checkpoint_is_taken_and_loaded_once(cli, cache, tmp_path, monkeypatch):  # noqa: F811
    from safetensors.torch import save_file

    from uqcore.backbones.loading.network import build

    weights, record = tmp_path / "private/tiny.safetensors", tmp_path / "tiny.toml"
    weights.parent.mkdir()
    save_file(build(TINY).state_dict(), weights)
    arguments = "".join(f"{key} = {value}\n" for key, value in TINY.arguments.items())
    record.write_text(
        f'architecture = "{TINY.architecture}"\nweights = "{weights}"\n[arguments]\n{arguments}'
        f"[preprocessing]\ncrop = {TINY.preprocessing.crop}\n"
    )
    images = labelled_folder(tmp_path / "few", 30)
    [study] = uqcore.run(images, name="few", backbone=str(record), cache=cache, progress=False)
    pack = tmp_path / "few.uqcore"
    assert "Send the checkpoint too" in cli("pack", "few", "--out", pack).err
    assert b"private" not in pack.read_bytes()
    [expected] = uqcore.predict(STRIPES, study)
    moved = weights.rename(tmp_path / "renamed.safetensors")
    with pytest.raises(uqcore.UserError, match=r"tiny\.safetensors"):
        uqcore.predict(STRIPES, pack)
    loads, start = [], study_model.start_engines
    monkeypatch.setattr(study_model, "start_engines", lambda *a: loads.append(a) or start(*a))
    for _ in range(2):
        assert uqcore.predict(STRIPES, pack, weights=moved) == [expected]
    assert len(loads) == 1
