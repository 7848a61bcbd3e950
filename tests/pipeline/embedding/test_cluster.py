import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.data.slides import write_slide, write_slides
from tests.pipeline.builders import Listener, python, run_baseline
from tests.pipeline.ray_cluster import WatchedFiles, local_cluster, wait_for
from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import FOLDER_VARIABLE, Model, hash_of
from uqcore.data.readers.npz import read_npz
from uqcore.data.slides.files import SlideFiles
from uqcore.data.source import Files, labelled_source
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding import embedder
from uqcore.pipeline.embedding.cluster import WorkerPlan, check_cluster, embedder_for
from uqcore.pipeline.embedding.cluster_worker import Worker, WorkerInputs
from uqcore.pipeline.embedding.features import embed_source
from uqcore.pipeline.training.preparation import with_hashes
from uqcore.store.cache import Cache

PIXELS = Model(BACKBONES[BASELINE], None, "")
NETWORK = BACKBONES["dinov2-small"]


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as started:
        yield started


def tiles(folder):
    return labelled_source("tiles", pd.read_csv(folder / "labels.csv", dtype=str), Files(folder))


def embedded(source, cache, address=None, model=PIXELS):
    """All that a run leaves behind, and how often it reported progress."""
    context = RunContext(Cache.at(cache), Listener()).with_options(ray=address)
    source = with_hashes(source, context)
    features = embed_source(source, embedder_for(model, context), context)
    hashes = source.cases["hash"].tolist()
    return {
        "vectors": dict(features.shards.values(hashes)),
        "thumbnails": dict(context.cache.thumbnails(source.name).values(hashes)),
        "facts": dict(context.cache.facts(source.name).values(hashes)),
        "unreadable": features.unreadable,
        "progress": context.reporter.events.count("Embedding"),
        "leftovers": list(context.cache.root.rglob("*.tmp")),
    }


def test_slides_are_dealt_out_one_at_a_time(cluster, tmp_path):
    write_slides(tmp_path / "slides", 4)
    write_slide(tmp_path / "slides/s0.svs", "..")
    rows = pd.DataFrame({"image": [f"s{k}.svs" for k in range(4)], "label": list("abab")})
    source = replace(labelled_source("s", rows, SlideFiles(tmp_path / "slides")), tiled="slides")
    assert WorkerPlan(2, 1, 0).part_size(source.pixels, 1000) == 1
    alone = embedded(source, tmp_path / "alone")
    assert list(alone["unreadable"]) == ["s0.svs"]
    assert embedded(source, tmp_path / "shared", cluster.address) == alone
    ours, theirs = (
        {file.name: file.read_bytes() for file in (tmp_path / cache).rglob("*.npz")}
        for cache in ("alone", "shared")
    )
    assert len(ours) == 3
    assert ours == theirs


def test_an_npz_by_a_relative_path_gives_what_one_process_gives(cluster, tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(90, 12, 12, 3), dtype=np.uint8)
    np.savez_compressed(tmp_path / "a.npz", train_images=images, train_labels=np.arange(90) % 2)
    monkeypatch.chdir(tmp_path)
    source = read_npz(Path("a.npz"))
    alone = embedded(source, "alone")
    assert len(alone["vectors"]) == 90
    assert embedded(source, "shared", cluster.address) == alone
    monkeypatch.setattr(
        "uqcore.pipeline.embedding.cluster._connected", None
    )  # Nothing is left to do.
    assert embedded(source, "shared", cluster.address)["vectors"] == alone["vectors"]


def test_a_run_on_the_cluster_stores_the_same_study(cluster, folder, study, tmp_path, monkeypatch):
    monkeypatch.setattr(embedder.Embedder, "fill", None)  # Only the workers can embed.
    monkeypatch.setattr(
        WorkerPlan, "of", lambda *_: WorkerPlan(2, cpus=1, gpus=1)
    )  # Ray checks more then.
    spread = run_baseline(folder, tmp_path / "shared", ray=cluster.address)
    assert spread.info.fingerprint == study.info.fingerprint
    np.testing.assert_array_equal(spread.sets().p_values, study.sets().p_values)


def test_weights_that_workers_lack_stop_the_run(cluster, folder, tmp_path):
    model = Model(NETWORK, tmp_path / "absent.safetensors", "0" * 64)
    with pytest.raises(UserError, match="cannot see the weights of dinov2-small"):
        embedded(tiles(folder), tmp_path, cluster.address, model)


def test_killing_a_worker_mid_run_changes_nothing(cluster, folder, tmp_path):
    """Last of those that share the cluster, since it leaves one worker."""
    folder = shutil.copytree(folder, tmp_path / "tiles")
    (folder / "0200.png").write_bytes(b"no picture")
    source = tiles(folder)
    alone = embedded(source, tmp_path / "alone")
    assert list(alone["unreadable"]) == ["0200.png"]

    def kill():
        [stalled] = wait_for(lambda: list(tmp_path.glob("*.stalled")))
        [machine] = [node for node in cluster.worker_nodes if node.node_id == stalled.stem]
        cluster.remove_node(machine, allow_graceful=False)

    watched = replace(source, pixels=WatchedFiles(folder, tmp_path, stall="0150.png"))
    with ThreadPoolExecutor(1) as beside:
        killed = beside.submit(kill)
        assert embedded(watched, tmp_path / "shared", cluster.address) == alone
        killed.result()
    assert len(list(tmp_path.glob("*.worker"))) == 2


def worker(folder, cache, **changes):
    pixels, store = Files(folder), Cache.at(cache)
    [hasher] = pixels.hashers(["0000.png"])
    inputs = replace(WorkerInputs(PIXELS, "cpu", pixels, ("0000.png", hasher())), **changes)
    places = (
        store.embeddings("tiles", "key", "fp32"),
        store.thumbnails("tiles"),
        store.facts("tiles"),
    )
    return Worker(inputs, Mode(), embedder.Stores(*places), marker=cache)


def part(image):
    return pd.DataFrame(
        {"image": [image], "hash": image, "vector": True, "thumbnail": True, "facts": True}
    )


def test_a_worker_loads_its_model_once(folder, tmp_path, monkeypatch):
    loads, start = [], embedder.start_engines
    monkeypatch.setattr(
        embedder, "start_engines", lambda *a, **k: loads.append(a) or start(*a, **k)
    )
    own = worker(folder, tmp_path)
    assert [own(part(image))["error"] for image in ("0000.png", "0001.png")] == [[""], [""]]
    assert len(loads) == 1


def test_a_worker_says_what_it_cannot_see(folder, tmp_path):
    for what, blind in [
        ("cache", worker(folder, tmp_path / "unmounted")),
        ("images", worker(folder, tmp_path, pixels=Files(tmp_path))),
        ("images", worker(folder, tmp_path, test_image=("0000.png", "another hash"))),
    ]:
        assert f"cannot see the {what}" in blind(part("0001.png"))["error"][0]
    assert not list(tmp_path.iterdir())


def test_a_worker_takes_its_own_copy_of_the_weights_only_if_equal(folder, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    copy = tmp_path / NETWORK.name / NETWORK.file
    copy.parent.mkdir()
    copy.write_bytes(b"weights")
    inputs = WorkerInputs(
        Model(NETWORK, tmp_path / "absent", hash_of(copy)), "cpu", Files(folder), None
    )
    assert inputs.embedder().model.file == copy
    copy.write_bytes(b"others")
    with pytest.raises(UserError, match="cannot see the weights"):
        inputs.embedder()


def test_each_gpu_gets_a_worker():
    machines = [{"CPU": 4}, {"CPU": 16, "GPU": 2}, {"CPU": 6, "GPU": 1}, {}]
    assert WorkerPlan.of(machines, "auto") == WorkerPlan(count=3, cpus=6, gpus=1)
    assert WorkerPlan.of(machines, "cpu") == WorkerPlan(count=6, cpus=4, gpus=0)
    for own, device, words in [
        (machines[:1], "cuda", "no GPU"),
        ([{}], "auto", "no workers"),
        (machines, "cuda:1", "deals out"),
    ]:
        with pytest.raises(UserError, match=words):
            WorkerPlan.of(own, device)


@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:1", "127.0.0.1:70000"])
def test_only_a_host_and_port_is_an_address(address):
    with pytest.raises(UserError, match="HOST:PORT"):
        check_cluster(address)


def test_an_address_where_nothing_listens():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Ray cluster answers"):
            check_cluster(f"127.0.0.1:{silent.getsockname()[1]}")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r"uqcore\[ray\]"):
        check_cluster("")


def test_ray_is_not_imported_until_it_is_used():
    done = python("import sys; from uqcore import *; print('ray' in sys.modules)")
    assert done.stdout.strip() == "False"
