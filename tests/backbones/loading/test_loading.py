import argparse
import os

import pytest
import torch
from safetensors.torch import save_file

from tests.backbones.builders import TINY
from uqcore.backbones.loading.network import build, load
from uqcore.errors import UserError


@pytest.fixture
def tensors():
    torch.manual_seed(0)
    return build(TINY).state_dict()


def loaded(saved, folder):
    torch.save(saved, folder / "weights.pth")
    return load(TINY, folder / "weights.pth")


def test_a_training_checkpoint_loads_without_its_classifier(tensors, tmp_path):
    inner = {f"module.{k}": v for k, v in (tensors | {"head.weight": torch.ones(5, 24)}).items()}
    network = loaded({"model": inner, "args": argparse.Namespace(rate=0.1)}, tmp_path)
    torch.testing.assert_close(network.state_dict(), tensors)
    assert not network.training


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"norm.bias": None}, r"1 missing \(norm.bias\)"),
        ({"blocks.0.ls1.gamma": torch.ones(24)}, "1 unexpected"),
        ({"norm.bias": torch.ones(5)}, "1 of another shape"),
        ({"pos_embed": torch.ones(1, 17, 5)}, "1 of another shape"),
        ({"epoch": 3}, "no state dict"),
        ({3: torch.ones(1)}, "no state dict"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tensors, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        loaded({k: v for k, v in (tensors | change).items() if v is not None}, tmp_path)


def test_code_in_a_checkpoint_is_never_run(tensors, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(UserError, match="never loaded"):
        loaded({"model": tensors, "extra": MakesAFolder()}, tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.pth"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"rubbish")
    with pytest.raises(UserError, match=f"{name} is damaged"):
        load(TINY, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "save"), [("cut.safetensors", save_file), ("cut.pth", torch.save)]
)
def test_a_download_cut_short_is_refused(tensors, tmp_path, name, save):
    save(tensors, tmp_path / name)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 100)
    with pytest.raises(UserError, match="Fetch it again"):
        load(TINY, tmp_path / name)
