from dataclasses import replace

import pytest
import torch

from uqcore.backbones.catalogue import BACKBONES, made_for
from uqcore.backbones.loading.checkpoint_layouts import LAYOUTS
from uqcore.backbones.loading.network import build, pooled_features
from uqcore.backbones.record import LAYOUT_NAMES, Backbone
from uqcore.cli import main
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.data.modalities import MODALITIES
from uqcore.present.sections.backbone_facts import about_backbone, pre_run_note

# Tensors, where the count is published or was taken from the makers' recipe, and embedding width.
FULL_SIZE = {
    "vit-large-in21k": (294, 1024),
    "dinov2-large": (342, 1024),
    "biomedclip": (150, 768),
    "retfound-mae": (294, 1024),
    "retfound-dinov2": (342, 1024),
    "ctranspath": (183, 768),
    "uni": (342, 1024),
    "uni2-h": (343, 1536),
    "mrm": (150, 768),
    "rad-dino": (174, 768),
    "virchow2": (None, 2560),
    "phikon-v2": (None, 1024),
    "h-optimus-0": (None, 1536),
    "dinov3": (None, 1024),
}


@pytest.mark.parametrize("name", FULL_SIZE)
def test_a_record_builds_at_its_published_size(name):
    record, (tensors, width) = BACKBONES[name], FULL_SIZE[name]
    with torch.device("meta"):
        network = build(record)
    assert tensors in (None, len(network.state_dict()))
    assert round(sum(p.numel() for p in network.parameters()) / 1e6) == record.million_parameters
    if hasattr(network, "blocks"):  # They keep the shape, and are slow on the meta device.
        network.blocks = network.blocks[:0]
    side = record.preprocessing.crop
    images = torch.empty(1, 3, side, side, device="meta")
    assert pooled_features(network, record.pooling, images).shape == (1, width)


def test_stored_embeddings_keep_their_keys():
    assert {name: record.key("") for name, record in list(BACKBONES.items())[:4]} == {
        "dinov2-small": "a38eb3d07f8ce9f8",
        "vit-base": "ce0ff98fa0119723",
        "resnet50": "e55bbc1845081eb7",
        "pixel-baseline": "8b5dc2e50bf6b13a",
    }


def test_domains_and_layouts_are_known():
    assert {r.domain for r in BACKBONES.values()} == {*MODALITIES, "general", "biomedical", "none"}
    assert set(LAYOUT_NAMES) == set(LAYOUTS)
    assert [r.name for r in made_for("chest-xray")] == ["mrm", "rad-dino", "biomedclip", "biovfm"]


@pytest.mark.parametrize(
    ("arguments", "shown", "absent"),
    [
        (["--modality", "Retina"], "Made for fundus: retfound-mae, retfound-dinov2.", "virchow2"),
        (["--modality", "ct"], "None is made for ct", "rad-dino"),
        (["uni"], "ask for MahmoodLab/UNI on Hugging Face", "uni2-h"),
    ],
)
def test_the_command(arguments, shown, absent, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["backbones", *arguments, "--cache", str(tmp_path)])
    printed = capsys.readouterr().out
    assert shown in printed
    assert absent not in printed


def test_the_sentence_gives_only_what_is_known():
    stored = BACKBONES["mrm"]
    assert "86 million parameters made for chest X-rays, pre-trained on MIMIC" in about_backbone(
        stored
    )
    assert about_backbone(Backbone("mine", "resnet18")) == "mine is a model."
    assert "no record" in about_backbone(replace(stored, undocumented=True))
    assert about_backbone(None) == ""
    assert "$UQCORE_WEIGHTS/mrm/MRM.pth" in pre_run_note(BACKBONES["mrm"])


def test_biovfm_has_seen_the_sets_cut_from_its_training_data():
    seen = set(BACKBONES["biovfm"].has_seen)
    assert seen >= {"chestmnist_224", "rsna-pneumonia", "nct-crc", "pathmnist", "dermamnist_64"}
    assert seen <= set(DATASETS)
