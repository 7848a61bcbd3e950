import io
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from tests.backbones.builders import TINY
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.record import Preprocessing
from uqcore.data import source as sources
from uqcore.data.images.decoding import content_hash, decode
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding import modes, one_pass, reading
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.pipeline.embedding.features import embed_source, embed_together
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source, with_hashes
from uqcore.store.cache import Cache


def jpeg(size, seed=0):
    blobs = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(blobs).resize(size, Image.Resampling.BILINEAR).save(file, "JPEG")
    return file.getvalue()


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    for number in range(40):
        file = folder / "ab"[number % 2] / f"{number}.jpg"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(jpeg((520, 460), number))
    return folder


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    made = []
    for seed, resize in enumerate((32, 36, 40)):
        torch.manual_seed(seed)
        file = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
        safetensors.torch.save_model(build(TINY), str(file))
        recipe = Preprocessing(resize, 32)
        made.append(replace(TINY, name=f"tiny{seed}", preprocessing=recipe, weights=str(file)))
    return made


@pytest.fixture
def decodings(monkeypatch):
    counts = Counter()

    def counted(content, min_side):
        counts[content_hash(content)] += 1
        return decode(content, min_side)

    monkeypatch.setattr(sources, "decode", counted)
    return counts


def embedded(folder, backbones, cache, chosen=None):
    context = RunContext(Cache.at(cache))
    source = with_hashes(open_source(folder, context), context)
    embedders = [Embedder(find_model(backbone), "cpu") for backbone in backbones]
    return source, embed_together(source, embedders, context, chosen or [None] * len(backbones))


def assert_as_if_alone(source, backbones, together, cache):
    hashes = source.cases["hash"].tolist()
    for backbone, features in zip(backbones, together, strict=True):
        embedder, mode = Embedder(find_model(backbone), "cpu"), Mode.from_name(features.mode)
        alone = embed_source(source, embedder, RunContext(Cache.at(cache)), mode)
        np.testing.assert_array_equal(features.shards.vectors(hashes), alone.shards.vectors(hashes))


def test_three_backbones_decode_each_image_once(photographs, backbones, decodings, tmp_path):
    source, together = embedded(photographs, backbones, tmp_path / "together")
    # The 16 that choose the modes are also tried at both of their sizes, for all three at once.
    assert Counter(decodings.values()) == {1: 24, 3: 16}
    assert_as_if_alone(source, backbones, together, tmp_path / "alone")


def test_backbones_that_differ_only_in_normalising_share_a_resize(
    photographs, backbones, tmp_path, monkeypatch
):
    darker = replace(backbones[0].preprocessing, mean=(0.2, 0.2, 0.2))
    three = [*backbones[:2], replace(backbones[2], preprocessing=darker)]
    monkeypatch.setattr(reading, "model_input", resized := Mock(side_effect=reading.model_input))
    source, together = embedded(photographs, three, tmp_path / "together", [Mode()] * 3)
    assert len(resized.call_args_list) == 2 * 40
    assert_as_if_alone(source, three, together, tmp_path / "alone")


def test_stored_modes_that_differ_keep_their_own_pixels(photographs, backbones, tmp_path):
    chosen = [Mode("fp32", 1), Mode(), Mode("fp32", 2)]
    source, together = embedded(photographs, backbones, tmp_path / "together", chosen)
    assert [features.mode for features in together] == [mode.name for mode in chosen]
    assert_as_if_alone(source, backbones, together, tmp_path / "alone")


@pytest.mark.parametrize(
    ("fussy", "settled", "expected"),
    [
        (None, [None] * 3, "fp32-reduced"),
        ("tiny2", [None] * 3, "fp32"),
        (None, [None, Mode(), None], "fp32"),
    ],
)
def test_all_take_the_largest_decoding_that_one_needs(
    photographs, backbones, tmp_path, monkeypatch, fussy, settled, expected
):
    def choose(engine, decoded, images):
        bears_less = engine.backbone.name != fussy and (decoded[1] != decoded[0]).any()
        return Mode("fp32", 1 if bears_less else 0)

    monkeypatch.setattr(modes, "choose_mode", choose)
    _, together = embedded(photographs, backbones, tmp_path, settled)
    assert {features.mode for features in together} == {expected}


def test_a_run_shares_its_pass(photographs, backbones, decodings, tmp_path):
    context = RunContext(Cache.at(tmp_path)).with_options(precision="fp32", device="cpu")
    files = DatasetRun(open_source(photographs, context), context).run_backbones(backbones[:2])
    assert [file.backbone for file in files] == ["tiny0", "tiny1"]
    assert Counter(decodings.values()) == {1: 40}


def test_a_backbone_that_fails_in_the_pass_spares_the_other(photographs, backbones, tmp_path):
    weights = {name: each * np.nan for name, each in build(TINY).state_dict().items()}
    safetensors.torch.save_file(weights, tmp_path / "nan.safetensors")
    broken = replace(TINY, name="broken", weights=str(tmp_path / "nan.safetensors"))
    context = RunContext(Cache.at(tmp_path / "cache")).with_options(precision="fp32")
    run = DatasetRun(open_source(photographs, context), context)
    with pytest.raises(UserError, match=r"broken|nan\.safetensors"):
        run.run_backbones([broken, backbones[0]])
    assert [file.backbone for file in context.cache.files(run.source.name)] == ["tiny0"]


def test_groups_fit_in_memory_and_hold_no_embeddings_twice(backbones, monkeypatch):
    a, b, c = models = [find_model(backbone) for backbone in backbones]

    def groups(models, one_at_a_time=False):
        return list(one_pass.sharing_groups(models, lambda model: model, one_at_a_time))

    assert groups(models) == [models]
    assert groups(models, one_at_a_time=True) == [[a], [b], [c]]
    assert groups([a, b, a]) == [[a, b], [a]]
    memory = SimpleNamespace(total=8 * 2.5 * a.file.stat().st_size)
    monkeypatch.setattr(one_pass.psutil, "virtual_memory", lambda: memory)
    assert groups(models) == [[a, b], [c]]


@pytest.mark.parametrize("size", [(64, 64), (127, 200), (257, 255), (300, 129)])
def test_a_jpeg_is_decoded_again_exactly_where_pillow_would_shrink_it(size):
    content, sides = jpeg(size), (None, 200, 128, 64, 63, 32, 31, 16, 15, 4)
    pictures = [decode(content, side) for side in sides]
    for position, larger in enumerate(pictures):
        for side, smaller in list(zip(sides, pictures, strict=True))[position + 1 :]:
            assert larger.may_shrink_for(side) == (smaller.image.size != larger.image.size)
