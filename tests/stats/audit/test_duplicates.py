import io

import numpy as np
import pytest
from PIL import Image
from scipy.sparse.csgraph import connected_components

from uqcore.data.images.decoding import as_jpeg, read_image
from uqcore.stats.audit import duplicates
from uqcore.stats.audit.duplicates import copy_sets, in_a_crowd
from uqcore.study.audit.inputs import miniature


def coloured(grey):
    return np.repeat(np.clip(grey, 0, 255).round().astype(np.uint8)[..., None], 3, axis=-1)


def together(sets):
    return sets[:, None] == sets


@pytest.mark.parametrize("patterns", [3, 40, 1024])
def test_the_search_finds_what_comparing_all_pairs_does(patterns, monkeypatch):
    monkeypatch.setattr(duplicates, "_ROWS", 7)
    monkeypatch.setattr(duplicates, "_COLUMNS", 23)
    rng = np.random.default_rng(patterns)
    shapes = rng.normal(size=(patterns, 1024))
    weights = rng.normal(size=(200, patterns))
    # The copies differ along the same patterns, and lie on both sides of the threshold.
    moved = weights + rng.uniform(0.02, 0.07, (200, 1)) * rng.normal(size=weights.shape)
    grey = np.concatenate([weights, moved]) @ shapes
    pictures = coloured(128 + 35 * grey / grey.std(axis=1, keepdims=True)).reshape(-1, 32, 32, 3)
    alike = np.corrcoef(pictures[..., 0].reshape(400, -1)) > 0.999
    assert 50 < alike.diagonal(200).sum() < 150
    expected = connected_components(alike)[1]
    assert (together(copy_sets(pictures, np.arange(400))) == together(expected)).all()


def test_a_blank_picture_is_a_copy_only_of_its_own_file():
    blanks = coloured(np.array([0, 0, 0, 255, 90, 90])[:, None, None] * np.ones((32, 32)))
    blanks[4:, 0, 0] += 1
    assert copy_sets(blanks, np.array([7, 7, 8, 9, 10, 11])).tolist() == [0, 0, 1, 2, 3, 4]
    assert copy_sets(blanks[:1], np.array([0])).tolist() == [0]


def test_thousands_of_look_alikes_are_one_crowd_and_cost_few_comparisons(monkeypatch):
    rng, compared, standardised = np.random.default_rng(0), [], duplicates.standardised
    grey = rng.uniform(0, 255, (32, 32)) + rng.normal(0, 1, (3000, 32, 32))
    grey[:3] = rng.uniform(0, 255, (32, 32))
    monkeypatch.setattr(
        duplicates,
        "standardised",
        lambda some, *on: compared.append(len(some)) or standardised(some, *on),
    )
    files = np.arange(3000)
    sets = copy_sets(coloured(grey), files)
    assert sorted(np.bincount(sets)) == [3, 2997]
    assert (in_a_crowd(sets, files) == (files >= 3)).all()
    assert sum(compared) < 4 * len(files)
    assert not in_a_crowd(np.zeros(3000, int), files % 2).any()  # Two files, however often.


def test_real_images_saved_again_are_found_and_no_others(shared_data):
    pictures = []
    for name in ("cxr-kermany", "fundus-idrid", "histo-ebhi"):
        paths = sorted((shared_data / name).rglob("*.jp*g"))[:20]
        for number, image in enumerate(map(read_image, paths)):
            copy, saved = image.resize([round(0.8 * side) for side in image.size]), io.BytesIO()
            (copy if number % 2 else image).save(saved, "JPEG", quality=75)
            pictures += [miniature(as_jpeg(each)) for each in (image, Image.open(saved))]
    sets = copy_sets(np.stack(pictures), np.arange(120))
    assert (together(sets) == together(np.arange(120) // 2)).all()
