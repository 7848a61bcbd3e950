import importlib.util
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

import uqcore
from tests.backbones.builders import TINY
from tests.pipeline.builders import Listener, labelled_folder
from uqcore.backbones.embedding import cpu_engine, int8
from uqcore.backbones.embedding.precision import min_cosine
from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import find_model
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.pipeline.embedding.features import embed_source
from uqcore.pipeline.prediction.model import StudyModel
from uqcore.pipeline.training.dataset_run import DatasetRun
from uqcore.pipeline.training.preparation import open_source, with_hashes
from uqcore.store.cache import Cache

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("openvino"), reason="only on x86-64")

VIT = replace(TINY, arguments=TINY.arguments | {"patch_size": 4})


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("int8") / "tiles", 30)


def with_weights(folder, backbone=VIT):
    torch.manual_seed(0)
    safetensors.torch.save_model(build(backbone), str(folder / "weights.safetensors"))
    return replace(backbone, weights=str(folder / "weights.safetensors"))


def context_of(cache, precision):
    return RunContext(Cache.at(cache), reporter=Listener()).with_options(
        device="cpu", precision=precision
    )


def embedded(tiles, backbone, context):
    source = with_hashes(open_source(tiles, context), context)
    return embed_source(source, Embedder(find_model(backbone), "cpu"), context)


def test_a_study_in_int8_says_so_and_its_uploads_follow_without_openvino(
    tiles, tmp_path, monkeypatch
):
    backbone, context = with_weights(tmp_path), context_of(tmp_path, "int8")
    DatasetRun(open_source(tiles, context), context).run_backbone(backbone)
    said = " ".join(context.reporter.notes)
    assert "least cosine to fp32 is 0.99" in said
    assert "0 cached (int8, under OpenVINO)" in said

    monkeypatch.setattr(cpu_engine, "OpenVinoNetwork", None)
    study = uqcore.open_study("tiles", cache=tmp_path)
    case, info = study.pool.cases.iloc[0], study.info
    stored = study.cache.embeddings("tiles", info.embedding_key, "int8").vectors([case["hash"]])
    pixels, model = (
        model_input(Image.open(tiles / case["image"]), TINY.preprocessing),
        StudyModel(info),
    )
    uploaded, exact = (model.embed(pixels, precision) for precision in (info.mode, "fp32"))
    assert min_cosine(uploaded, stored) > 0.9999
    assert np.abs(uploaded - stored).max() < np.abs(exact - stored).max() / 2

    assert embedded(tiles, backbone, context_of(tmp_path, "auto")).mode != "int8"


@pytest.mark.parametrize(
    ("fault", "words"),
    [("convolutions", "vision transformers"), ("coarse", "too much"), ("absent", "needs OpenVINO")],
)
def test_int8_is_refused_where_it_would_do_harm_or_no_good(
    tiles, tmp_path, monkeypatch, fault, words
):
    monkeypatch.setattr(cpu_engine, "OpenVinoNetwork", None)
    if fault == "coarse":
        monkeypatch.setattr(int8, "_WEIGHT_STEPS", 1)
    resnet = replace(TINY, architecture="test_resnet", arguments={})
    backbone = with_weights(tmp_path, resnet if fault == "convolutions" else VIT)
    with pytest.raises(UserError, match=words):
        embedded(tiles, backbone, context_of(tmp_path, "int8"))
    assert not list(tmp_path.rglob("int8/*"))
