import shutil
import tracemalloc

import pandas as pd
import pytest
import safetensors.torch
import torch
from PIL import Image

from benchmarks import gpu
from tests.backbones.builders import TINY
from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.network import build
from uqcore.backbones.loading.weights import Model, find_model
from uqcore.data.source import Files, in_memory_loader
from uqcore.pipeline.embedding import embedder as embed
from uqcore.pipeline.embedding import one_pass
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.store.shards import Shards

NAMES = [f"{number:04d}.png" for number in range(70)]


def fill(embedder, pixels, names, into, precision="fp32"):
    todo = pd.DataFrame(
        {"image": names, "hash": names, "vector": True, "thumbnail": True, "facts": True}
    )
    stores = embed.Stores(*(Shards(into / kind) for kind in ("vectors", "thumbnails", "facts")))
    return embedder.fill(pixels, todo, Mode(precision), stores)


def stored(folder, kind="vectors"):
    return dict(Shards(folder / kind).values(NAMES))


@pytest.fixture
def tiny(tmp_path):
    torch.manual_seed(0)
    safetensors.torch.save_model(build(TINY), str(tmp_path / "tiny.safetensors"))
    return Model(TINY, tmp_path / "tiny.safetensors", "tiny")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_resuming_on_two_devices_gives_the_same_bytes(tiny, folder, tmp_path, precision):
    list(fill(Embedder(tiny, "cpu"), Files(folder), NAMES, tmp_path / "whole", precision))
    for part in (NAMES[:13], NAMES[13:]):
        list(fill(Embedder(tiny, "cpu,cpu"), Files(folder), part, tmp_path / "parts", precision))
    assert len(set(stored(tmp_path / "whole").values())) == len(NAMES)
    assert stored(tmp_path / "parts") == stored(tmp_path / "whole")


def test_processes_give_what_threads_give(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / NAMES[20]).write_bytes(b"cut short")
    embedder = Embedder(find_model(BACKBONES[BASELINE]), "cpu")
    expected = list(fill(embedder, Files(copy), NAMES, tmp_path / "threads"))
    monkeypatch.setattr(one_pass, "MIN_IMAGES_FOR_PROCESSES", 1)
    monkeypatch.setattr(one_pass, "MIN_CORES", 1)
    monkeypatch.setattr(one_pass, "in_threads", None)
    assert list(fill(embedder, Files(copy), NAMES, tmp_path / "processes")) == expected
    assert [name for name, fault in expected if fault] == [NAMES[20]]
    for kind in embed.Stores._fields:
        assert stored(tmp_path / "processes", kind) == stored(tmp_path / "threads", kind)


class Blank:
    def loaders(self, images):
        return (in_memory_loader(lambda: Image.new("RGB", (32, 32))) for _ in images)


def test_memory_does_not_grow_with_the_images(tmp_path, monkeypatch):
    monkeypatch.setattr("uqcore.store.shards.ROWS_PER_SHARD", 128)
    monkeypatch.setattr(one_pass, "_DECODED_AHEAD", 16)
    embedder, peaks = Embedder(find_model(BACKBONES[BASELINE]), "cpu"), []
    for count in (400, 3400):
        done = fill(embedder, Blank(), list(map(str, range(count))), tmp_path / str(count))
        tracemalloc.start()
        assert sum(1 for _ in done) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Names and hashes are held. An image's embedding is 1,024 bytes, and its pixels 3,072.
    assert (peaks[1] - peaks[0]) / 3000 < 400


def test_the_gpu_benchmark_runs_on_the_cpu(shared_data, capsys):
    gpu.main(["--smoke", "--folder", str(shared_data / "histo-ebhi")])
    assert capsys.readouterr().out.count(", beside ") == 3
