import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import uqcore
from tests.pipeline.builders import Listener, python
from uqcore import UserError
from uqcore.backbones.catalogue import BACKBONES
from uqcore.dashboard.data_page.origins import config_for_new_backbone
from uqcore.data.imports.column_roles import describe_rows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.inputs import open_input
from uqcore.data.read_options import ReadOptions
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.training import dataset_run, seen_cases
from uqcore.pipeline.training.preparation import open_source
from uqcore.store.cache import Cache

NAMES = np.array(["benign", "in situ", "malignant"])
CODES = np.arange(240) % 3
VALUES = np.random.default_rng(0).normal(1.5 * np.eye(3, 4)[CODES]).astype(np.float32)
LOGITS = 3 * VALUES[:, :3].astype(np.float64)
POOL = ["calibration", "test"]


def table_of(values, prefix="f", names=None):
    columns = [f"{prefix}{name}" for name in (range(values.shape[1]) if names is None else names)]
    table = pd.DataFrame(values, columns=columns)
    return table.assign(label=NAMES[CODES], id=np.arange(len(values)))


def run(table, folder, cache=None, **options):
    table.to_csv(folder / "table.csv", index=False)
    options = {"cache": cache or folder / "cache", "progress": False} | options
    return uqcore.run(folder / "table.csv", **options)[0].stored


def held_out(stored):
    return stored.cases["image"][stored.cases["role"].isin(POOL)].astype(int).to_numpy()


def decided(path, **options):
    options = {"features": None, "outputs": None, "names_a_network": False} | options
    opened, decision = open_input(path, ReadOptions(), joins=False, **options)
    return opened if isinstance(opened, NumberTable) else None, decision


def test_features_give_scikit_learns_probe_and_a_change_needs_replace(tmp_path):
    stored = run(table_of(VALUES), tmp_path)
    train = stored.cases["image"][stored.cases["role"] == "train"].astype(int)
    oracle = LogisticRegression(tol=1e-8).fit(VALUES[train].astype(float), CODES[train])
    expected = oracle.predict_proba(VALUES[held_out(stored)])
    assert np.exp(stored.heads["none"].log_probabilities) == pytest.approx(expected, abs=2e-3)
    heard = Listener()
    run(table_of(VALUES)[::-1], tmp_path, progress=heard)
    assert "up to date" in heard.notes[-1]
    with pytest.raises(UserError, match="--replace"):
        run(table_of(VALUES + 1), tmp_path)
    with pytest.raises(UserError, match="no images to embed"):
        config_for_new_backbone(stored.info)


def write_german(path):
    text = table_of(VALUES).to_csv(sep=";", decimal=",")
    path.write_text("Merkmale 2024\n\n" + text + "\n", encoding="utf-8-sig")


WRITERS = {
    "indexed.csv": lambda path: table_of(VALUES).to_csv(path),
    "german.csv": write_german,
    "book.xlsx": lambda path: table_of(VALUES).to_excel(path),
    "wide.parquet": lambda path: table_of(VALUES).set_axis(CODES * 7).to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame(
        {"embedding": list(VALUES), "label": NAMES[CODES]}
    ).to_parquet(path),
    "plain.npz": lambda path: np.savez(path, X=np.asfortranarray(VALUES), y=CODES, classes=NAMES),
    "split.npz": lambda path: np.savez_compressed(
        path,
        train_features=VALUES[:99],
        train_labels=NAMES[CODES[:99]],
        test_features=VALUES[99:],
        test_labels=NAMES[CODES[99:]],
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(tmp_path, name, monkeypatch):
    monkeypatch.setattr("uqcore.data.imports.file_tables._BYTES_AT_ONCE", 2000)
    for module in ("file_tables", "npz_table"):
        monkeypatch.setattr(f"uqcore.data.imports.{module}.ROWS_AT_ONCE", 50)
    WRITERS[name](tmp_path / name)
    table, _ = decided(tmp_path / name)
    described = describe_rows(table, ReadOptions(), joins=False)
    blocks = table.numbers(described.numbers, described.rows.index.to_numpy())
    assert np.array_equal(np.vstack([block for _, block in blocks]).astype("f4"), VALUES)
    assert described.rows["label"].tolist() == NAMES[CODES].tolist()


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "1e99"])
def test_a_bad_feature_is_named(tmp_path, cell):
    table = table_of(VALUES).astype(str)
    table.loc[220, "f2"] = cell
    with pytest.raises(UserError, match=r"Row 222 of table.csv .* 'f2'"):
        run(table, tmp_path)


def test_a_repeating_id_is_asked_about(tmp_path):
    with pytest.raises(UserError, match="Is the column 'animal_id' the patient"):
        run(table_of(VALUES).assign(animal_id=np.arange(240) // 4), tmp_path)


def test_a_labels_table_with_a_few_numbers_still_means_images(folder, tmp_path):
    path = shutil.copytree(folder, tmp_path / "tiles") / "labels.csv"
    labels = pd.read_csv(path)
    labels.assign(age=50, weight=70.5, height=1.8).to_csv(path)
    table, decision = decided(path)
    assert table is None
    assert "--features" in decision
    assert decided(path, features=True)[0]
    labels.assign(f0=0.1, f1=0.2, f2=0.3).to_csv(path)
    assert decided(path)[0]
    assert decided(path, features=False)[0] is None
    assert decided(path, names_a_network=True)[0] is None


def test_outputs_are_unchanged_and_matched_by_name(tmp_path):
    table = table_of(LOGITS, "logit_", NAMES).iloc[:, ::-1].assign(age=40)
    with pytest.raises(UserError, match="--unseen"):
        run(table, tmp_path, outputs="logits")
    stored = run(table, tmp_path, outputs="logits", unseen=True)
    assert list(stored.heads) == ["none", "temperature"]
    expected = log_softmax(LOGITS[held_out(stored)], axis=1)
    assert stored.heads["none"].log_probabilities == pytest.approx(expected, abs=1e-13)
    assert len(expected) == 192
    assert "age" in stored.columns
    assert not any("train" in warning for warning in stored.info.warnings)


def test_training_rows_are_left_out_without_torch(tmp_path):
    split = np.repeat(["train", "val", "test"], 80)
    table_of(LOGITS).assign(split=split).to_csv(tmp_path / "t.csv")
    script = (
        "import sys, uqcore; uqcore.run(sys.argv[1], outputs='logits', cache=sys.argv[2]);"
        "assert 'torch' not in sys.modules"
    )
    done = python(script, tmp_path / "t.csv", tmp_path / "cache")
    assert done.returncode == 0, done.stderr
    assert "matched by order" in done.stderr
    stored = uqcore.open_study("t", cache=tmp_path / "cache").stored
    assert sorted(held_out(stored)) == list(range(160, 240))
    expected = uqcore.fit_temperature(LOGITS[80:160], CODES[80:160])
    assert stored.heads["temperature"].parameters["T"] == pytest.approx(expected)


def test_one_coarse_probability_serves_two_classes(tmp_path):
    chance = softmax(LOGITS, axis=1)[:, 0].round(1)
    table = table_of(chance[:, None], "p_", ["abnormal"])
    table["label"] = np.where(CODES == 0, "abnormal", "normal")
    stored = run(table, tmp_path, outputs="probabilities", unseen=True)
    assert stored.cases["group"].is_unique
    found = np.exp(stored.heads["none"].log_probabilities[:, 0])
    assert found == pytest.approx(chance[held_out(stored)])


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        (LOGITS, "probabilities", "between 0 and 1"),
        (softmax(LOGITS, axis=1) / 2, "probabilities", "sum to 0.5"),
        (softmax(LOGITS, axis=1), "logits", "--outputs probabilities"),
        (VALUES, "logits", "Cannot match the 4"),
    ],
)
def test_impossible_outputs_are_refused(tmp_path, values, kind, message):
    with pytest.raises(UserError, match=message):
        run(table_of(values), tmp_path, outputs=kind, unseen=True)


def test_an_export_joins_its_data_set(study, cache, tmp_path):
    export = study.export("none")
    options = {"name": "tiles", "outputs": "probabilities", "backbone": "vendor"}
    stored = run(export, tmp_path, cache, **options)
    assert stored.info.fingerprint == study.info.fingerprint
    assert stored.heads["none"].metrics == pytest.approx(study.stored.heads["none"].metrics)
    assert uqcore.open_study("tiles", cache=cache).info.backbone == "pixel-baseline"
    case = export.index[export["role"] == "test"][0]
    image = export.at[case, "image"]
    with pytest.raises(UserError, match=f"lacks 1 cases.*{image}"):
        run(export.drop(case), tmp_path, cache, **options)
    for column, value, message in (("label", "other", "labels of 1"), ("role", "train", "train")):
        changed = export.copy()
        changed.loc[case, column] = value
        with pytest.raises(UserError, match=f"{message}.*{image}"):
            run(changed, tmp_path, cache, **options)


def test_features_beside_their_images_have_pictures_and_the_same_roles(folder, study, tmp_path):
    tiles = shutil.copytree(folder, tmp_path / "tiles")
    table = pd.read_csv(tiles / "labels.csv")
    table[["f0", "f1", "f2"]] = np.random.default_rng(0).normal(size=(len(table), 3))
    alone = run(table, tiles, tmp_path / "own")
    assert alone.info.fingerprint == study.info.fingerprint
    assert not Cache.at(tmp_path / "own").thumbnails("table").missing(alone.cases["hash"])
    bare = table.drop(columns=["label", "patient"]).assign(image=table["image"].str[:-4])
    joined = run(bare[::-1], tmp_path, name="tiles")
    assert joined.heads["none"].metrics == pytest.approx(alone.heads["none"].metrics)


def test_a_model_that_may_know_the_cases_is_refused_or_flagged(folder, cache, monkeypatch):
    monkeypatch.setattr(seen_cases, "may_have_seen_data", lambda backbone: True)
    context = RunContext(Cache.at(cache))
    source = replace(open_source(folder, context), known_as="tiles")
    backbone = replace(BACKBONES["pixel-baseline"], has_seen=("tiles",))
    with pytest.raises(UserError, match="--unseen"):
        dataset_run.DatasetRun(source, context).run_backbone(backbone)
    info = (
        dataset_run.DatasetRun(source, context.with_options(unseen=True))
        .run_backbone(backbone)
        .info
    )
    assert any("--unseen" in note for note in info.notes)
    assert any("pre-trained on tiles" in warning for warning in info.warnings)
