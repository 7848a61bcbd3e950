import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uqcore
from tests.pipeline.builders import Listener, labelled_folder, run_baseline
from tests.pipeline.new_images import another_file, stripes
from uqcore.api.pack import packed
from uqcore.cli import main
from uqcore.errors import UserError

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(do not rely on their sets|guarantee may not hold|a mask)"
)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("bags") / "tiles")


@pytest.fixture(scope="module", params=["mean", "attention"])
def study(request, tiles):
    cache = tiles.with_name(request.param)
    return run_baseline(tiles, cache, answer_per="patient", pooling=request.param)


@pytest.fixture(scope="module")
def folded(tiles):
    cache = tiles.with_name("folds")
    return run_baseline(tiles, cache, answer_per="patient", pooling="max", folds=3)


def files_of(study, tiles, number):
    members = study.stored.members
    return [tiles / name for name in members["image"][members["case"] == number]]


def largest_bag(study, role):
    sizes = study.stored.members["case"].value_counts()
    return int(sizes[study.stored.cases.index[study.stored.cases["role"] == role]].idxmax())


def copied(files, folder, read=another_file):
    """The same pixels in a folder of their own, by default under other hashes."""
    folder.mkdir(parents=True)
    for file in files:
        (folder / f"{file.stem}.tif").write_bytes(read(file))
    return folder


def stored_probabilities(study, number):
    row = np.searchsorted(study.pool.numbers, number)
    return np.exp(study.stored.heads[study.info.recommended].log_probabilities[row])


def probabilities(prediction):
    return list(prediction.probabilities.values())


def test_a_new_bag_is_scored_as_the_run_scored_its_pixels(study, tiles, tmp_path):
    number = largest_bag(study, "test")
    files = files_of(study, tiles, number)
    (pack := tmp_path / "bags.uqcore").write_bytes(packed(study))
    folders = copied(files, tmp_path / "new"), copied(files, tmp_path / "old", Path.read_bytes)
    new, old = uqcore.predict(folders, study)
    [from_pack] = uqcore.predict(folders[0], pack)
    pixels = [np.asarray(Image.open(file)) for file in reversed(files)]
    [from_arrays] = uqcore.predict(pixels, study, together=True)
    for each in (new, old, from_pack, from_arrays):
        assert probabilities(each) == pytest.approx(stored_probabilities(study, number), abs=1e-5)
    assert (new.role, old.role, new.note, new.image) == (None, "test", None, str(folders[0]))
    assert (from_pack.p_values, from_pack.familiar) == (new.p_values, new.familiar)
    assert b"p149" not in pack.read_bytes()


@pytest.mark.parametrize("study", ["attention"], indirect=True)
def test_a_site_is_scored_by_the_pooling_of_the_study(study, tiles, tmp_path):
    table, site = pd.read_csv(tiles / "labels.csv"), tmp_path / "there"
    table = table[table["patient"].isin(study.pool.cases["image"])]
    copied([tiles / name for name in table["image"]], site)
    table = table.assign(image=table["image"].str.replace("png", "tif"), visit=table["patient"])
    table.drop(columns="patient").to_csv(site / "labels.csv", index=False)
    options = {"cache": study.cache.root, "progress": False}
    with pytest.raises(UserError, match=r"--answer-per: it has .*visit"):
        uqcore.validate("tiles", site, **options)
    [result] = uqcore.validate("tiles", site, answer_per="visit", save_as="local", **options)
    home, there = (each.export().set_index("image") for each in (study, result.study))
    there = there[there["role"] == "test"]
    columns = [name for name in there if name.startswith("prob")]
    assert columns
    assert len(there) == len(study.pool.cases)
    assert np.allclose(there[columns], home.loc[there.index, columns], atol=1e-5)
    assert result.saved.info.pooling == study.info.pooling
    number = largest_bag(study, "test")
    bag = copied(files_of(study, tiles, number), tmp_path / "bag")
    [local] = uqcore.predict(bag, result.saved)
    assert local.role in ("calibration", "test")
    assert probabilities(local) == pytest.approx(stored_probabilities(study, number), abs=1e-5)


def test_a_held_out_site_gets_a_pooling_fitted_without_it(folded, tiles, tmp_path):
    options = {"cache": folded.cache.root, "progress": False}
    [result] = uqcore.validate("tiles", test_on="site=north", **options)
    alone = run_baseline(
        tiles, tmp_path, answer_per="patient", pooling="max", folds=3, where=["site=south"]
    )
    number = largest_bag(result.study, "test")
    [new] = uqcore.predict(
        files_of(result.study, tiles, number),
        alone,
        together=True,
        calibration=result.study.info.recommended,
    )
    assert probabilities(new) == pytest.approx(stored_probabilities(result.study, number), abs=1e-4)


def test_a_site_without_labels_is_a_bag_for_each_folder(folded, tiles, tmp_path, capsys):
    for number in range(12):
        copied(files_of(folded, tiles, number), tmp_path / "site" / str(number))
    # One known file takes its whole bag out.
    shutil.copy(files_of(folded, tiles, 20)[0], tmp_path / "site" / "0")
    options = {"cache": folded.cache.root, "progress": (heard := Listener())}
    [result] = uqcore.validate("tiles", tmp_path / "site", unlabelled=True, **options)
    assert "Each folder of 'site' is taken as one patient." in heard.notes
    bags = [tmp_path / "site" / str(number) for number in range(1, 12)]
    sizes = [len(each.set) for each in uqcore.predict(bags, folded)]
    assert result.report["unchanged"]["set_size"]["value"] == pytest.approx(np.mean(sizes))
    assert result.report["unchanged"]["units"] == 11
    words = ["validate", "tiles", tmp_path / "site", "--unlabelled", "--cache", folded.cache.root]
    with pytest.raises(SystemExit):
        main(list(map(str, words)))
    assert "unfamiliar cases" in capsys.readouterr().out


def test_what_may_be_one_case_or_several_is_refused(folded, tiles, tmp_path):
    folders = [copied(files_of(folded, tiles, n), tmp_path / "all" / str(n)) for n in range(2)]
    for given in (tmp_path / "all", sorted(tiles.glob("000*.png"))):
        with pytest.raises(UserError, match="Add --together"):
            uqcore.predict(given, folded)
    [whole] = uqcore.predict(tmp_path / "all", folded, together=True)
    [again] = uqcore.predict([*folders, *folders[0].iterdir()], folded, together=True)
    assert whole.p_values == again.p_values
    with pytest.raises(UserError, match="reads no slides"):
        uqcore.predict(folders[0], folded, mpp=0.5)
    (folders[0] / "broken.png").write_bytes(b"not a picture")
    with pytest.raises(UserError, match=r"broken\.png.*No answer is given"):
        uqcore.predict(folders[0], folded)


def test_a_bag_that_is_known_large_or_strange_says_so(folded, tiles, tmp_path):
    (pack := tmp_path / "bags.uqcore").write_bytes(packed(folded))
    for each in (folded, pack):
        with pytest.warns(UserWarning, match="guarantee may not hold"):
            [large] = uqcore.predict(sorted(tiles.glob("000*.png")), each, together=True)
        assert large.role == "train"
        assert "has 10 images, and the study's have 1 to 3" in large.note
        assert "already holds 10" in large.note
    (file := tmp_path / "stripes.png").write_bytes(stripes())
    [strange] = uqcore.predict(file, folded, positive=folded.classes[0], sensitivity=0.9)
    assert (strange.withheld, strange.call) == (True, None)
    bag = copied(files_of(folded, tiles, 0), tmp_path / "bag")
    [usual] = uqcore.predict(bag, folded, positive=folded.classes[0], sensitivity=0.9)
    assert usual.risk == pytest.approx(usual.probabilities[folded.classes[0]])
