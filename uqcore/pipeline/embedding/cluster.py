"""Embedding on a Ray cluster. Only names and hashes travel: workers use the shared folders."""

import importlib.util
import logging
import math
import os
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from uqcore.backbones.embedding.precision import SAMPLE, Mode
from uqcore.backbones.loading.weights import Model
from uqcore.data.parallel import in_threads
from uqcore.data.readers.npz import NpzRows
from uqcore.data.source import Pixels
from uqcore.errors import UserError
from uqcore.pipeline.config import Settings
from uqcore.pipeline.embedding.cluster_worker import Inputs, Worker, quickest_mode
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.store.atomic import scratch_file
from uqcore.store.shards import ROWS_PER_SHARD, Shards

T = TypeVar("T")

NO_TELEMETRY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_USAGE_DISABLED": "1"}
# Ray would try for minutes to reach a port where something else listens.
_IMPATIENT = {"RAY_NUM_REDIS_GET_RETRIES": "2", "RAY_py_gcs_connect_timeout_s": "5"}
_SECONDS_TO_ANSWER = 3
_PARTS_PER_WORKER = 4
_SMALLEST_PART, _LARGEST_CPU_PART = 32, 256
_RETRIES = 5


def embedder_for(model: Model, settings: Settings) -> Embedder:
    if settings.ray is None:
        return Embedder(model, settings.device)
    check_cluster(settings.ray)
    return ClusterEmbedder(model, settings.device, settings.ray)


def check_cluster(address: str) -> None:
    """Quick, and without importing Ray. Any other form of address could make Ray start one."""
    if importlib.util.find_spec("ray") is None:
        raise UserError("--ray needs Ray. Install it with: pip install 'uqcore[ray]'")
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) >= 2**16:
        raise UserError(
            f"--ray takes the HOST:PORT that `ray start --head` prints, not '{address}'."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_ANSWER).close()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"No Ray cluster answers at {address} ({error}). Start one, or correct --ray."
        ) from error


@dataclass(frozen=True)
class Crew:
    """How many workers there are, and what each gets."""

    count: int
    cpus: int
    gpus: int

    @classmethod
    def of(cls, machines: Sequence[Mapping[str, float]], device: str) -> "Crew":
        """A worker for each GPU. Without any, one for each machine, or more on a larger one."""
        if device not in ("auto", "cpu", "cuda"):
            raise UserError("With --ray, --device is auto, cpu or cuda: Ray deals out the GPUs.")
        sizes = [(int(own.get("CPU", 0)), int(own.get("GPU", 0))) for own in machines]
        if device != "cpu" and any(gpus for _, gpus in sizes):
            share = min(cpus // gpus for cpus, gpus in sizes if gpus)
            return cls(sum(gpus for _, gpus in sizes), share, 1)
        if device == "cuda":
            raise UserError("The Ray cluster has no GPU. Add one, or use --device cpu.")
        share = min((cpus for cpus, _ in sizes if cpus), default=0)
        if not share:
            raise UserError("The Ray cluster has no workers. Add some with `ray start --address`.")
        return cls(sum(cpus // share for cpus, _ in sizes), share, 0)

    def part_size(self, pixels: Pixels, images: int) -> int:
        size = max(_SMALLEST_PART, math.ceil(images / self.count / _PARTS_PER_WORKER))
        if isinstance(pixels, NpzRows):  # Each part unpacks all that lies before it.
            return size
        return min(size, ROWS_PER_SHARD if self.gpus else _LARGEST_CPU_PART)


class ClusterEmbedder(Embedder):
    """It joins the cluster only when there is work, and never loads the model itself."""

    def __init__(self, model: Model, devices: str, address: str) -> None:
        super().__init__(model, devices)
        self._address = address
        self._asked = devices.strip().lower() if model.file else "cpu"

    def describe_devices(self) -> str:
        with _joined(self._address) as ray:
            kind = "GPUs" if self._crew(ray).gpus else "CPUs"
        return f"the {kind} of the Ray cluster at {self._address}"

    def quickest_mode(self, pixels: Pixels, images: Sequence[str]) -> Mode:
        """Chosen on a worker, whose hardware is the one that counts."""
        if self.model.file is None:
            return Mode()
        sample = list(images[:: max(1, len(images) // SAMPLE)][:SAMPLE])
        with _joined(self._address) as ray:
            crew = self._crew(ray)
            task = ray.remote(num_cpus=crew.cpus, num_gpus=crew.gpus)(quickest_mode)
            found: Mode | str = ray.get(task.remote(self._inputs(crew, pixels, sample), sample))
        if isinstance(found, str):
            raise UserError(found)
        return found

    def fill(
        self, pixels: Pixels, todo: pd.DataFrame, mode: Mode, vectors: Shards, thumbnails: Shards
    ) -> Iterator[tuple[str, str | None]]:
        if todo.empty:
            return
        with _joined(self._address) as ray, scratch_file(vectors.folder) as marker:
            marker.touch()
            crew = self._crew(ray)
            inputs = self._inputs(crew, pixels, todo["image"].head(SAMPLE).tolist())
            size = crew.part_size(pixels, len(todo))
            parts = [todo.iloc[start : start + size] for start in range(0, len(todo), size)]
            count = min(crew.count, len(parts))
            answers = ray.data.from_pandas(parts).map_batches(
                Worker,
                fn_constructor_args=(inputs, mode, vectors, thumbnails, marker),
                batch_size=size,
                batch_format="pandas",
                compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=count, max_size=count),
                num_cpus=crew.cpus,
                num_gpus=crew.gpus,
                max_restarts=_RETRIES,
                max_task_retries=_RETRIES,
            )
            for answer in answers.iter_batches(batch_size=None, prefetch_batches=0):
                if error := answer["error"][0]:
                    raise UserError(error)
                for content, fault in zip(answer["hash"], answer["fault"], strict=True):
                    yield str(content), str(fault) or None

    def _crew(self, ray: Any) -> Crew:
        return Crew.of([node["Resources"] for node in ray.nodes() if node["Alive"]], self._asked)

    def _inputs(self, crew: Crew, pixels: Pixels, images: list[str]) -> Inputs:
        hashes = zip(images, list(in_threads(pixels.hashers(images))), strict=True)
        witness = next(((image, own) for image, own in hashes if isinstance(own, str)), None)
        device = "cuda" if crew.gpus else "cpu"
        return Inputs(_absolute(self.model), device, _absolute(pixels), witness)


def _absolute(record: T) -> T:
    """A worker has another working folder."""
    own: Any = record
    paths = {name: value.absolute() for name, value in vars(own).items() if isinstance(value, Path)}
    return replace(own, **paths) if paths else record


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    """Ray, connected. A connection that the caller's own program made is used, and left open."""
    os.environ.update(_IMPATIENT | dict(os.environ) | NO_TELEMETRY)
    import ray.data

    ours = not ray.is_initialized()
    try:
        if ours:
            _connect(ray, address)
        yield ray
    except ray.exceptions.RayError as error:
        named = re.search(r"^[\w.]*Error\b.*", str(error), re.MULTILINE)  # Advice follows it.
        cause = named[0] if named else str(error).strip().rpartition("\n")[2]
        raise UserError(
            f"The Ray cluster failed ({cause}). Check that every machine has this version of "
            "uqcore and enough memory. What was finished is kept, and the next run goes on from "
            "there."
        ) from error
    finally:
        if ours:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot join a Ray cluster at {address} ({error}). Run this on one of its machines, "
            "with the cluster's versions of Python and Ray."
        ) from error
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
