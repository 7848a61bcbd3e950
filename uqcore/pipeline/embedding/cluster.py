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

from uqcore.backbones.embedding.engines import SAMPLE_SIZE
from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import Model
from uqcore.data.parallel import in_threads
from uqcore.data.readers.npz import NpzRows
from uqcore.data.readers.parquet.pixels import ParquetRows
from uqcore.data.slides.files import SlideFiles
from uqcore.data.source import Pixels
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.cluster_worker import Worker, WorkerInputs, quickest_mode
from uqcore.pipeline.embedding.embedder import Embedder, Stores
from uqcore.pipeline.embedding.one_pass import Outcomes
from uqcore.store.atomic import scratch_file
from uqcore.store.shards import ROWS_PER_SHARD

T = TypeVar("T")

NO_TELEMETRY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_USAGE_DISABLED": "1"}
# Ray would try for minutes to reach a port where something else listens.
_SHORT_TIMEOUTS = {"RAY_NUM_REDIS_GET_RETRIES": "2", "RAY_py_gcs_connect_timeout_s": "5"}
_CONNECT_TIMEOUT_SECONDS = 3
_PARTS_PER_WORKER = 4
_SMALLEST_PART, _LARGEST_CPU_PART = 32, 256
_RETRIES = 5


def embedder_for(model: Model, context: RunContext) -> Embedder:
    config = context.config
    if config.ray is None:
        return Embedder(model, config.device)
    check_cluster(config.ray)
    return ClusterEmbedder(model, config.device, config.ray)


def check_cluster(address: str) -> None:
    """Checks, without importing Ray, that HOST:PORT answers. Other forms could start a cluster."""
    if importlib.util.find_spec("ray") is None:
        raise UserError("--ray needs Ray. Install it with: pip install 'uqcore[ray]'")
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) >= 2**16:
        raise UserError(
            f"--ray takes the HOST:PORT that `ray start --head` prints, not '{address}'."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"No Ray cluster answers at {address} ({error}). Start one, or correct --ray."
        ) from error


@dataclass(frozen=True)
class WorkerPlan:
    """How many workers there are, and what each gets."""

    count: int
    cpus: int
    gpus: int

    @classmethod
    def of(cls, machines: Sequence[Mapping[str, float]], device: str) -> "WorkerPlan":
        """The plan for these machines: a worker for each GPU.

        Without GPUs, each machine gets one worker, or more if it is larger than the smallest.
        """
        if device not in ("auto", "cpu", "cuda"):
            raise UserError("With --ray, --device is auto, cpu or cuda: Ray deals out the GPUs.")
        sizes = [(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
        if device != "cpu" and any(gpus for _, gpus in sizes):
            cpus_per_worker = min(cpus // gpus for cpus, gpus in sizes if gpus)
            return cls(sum(gpus for _, gpus in sizes), cpus_per_worker, 1)
        if device == "cuda":
            raise UserError("The Ray cluster has no GPU. Add one, or use --device cpu.")
        cpus_per_worker = min((cpus for cpus, _ in sizes if cpus), default=0)
        if not cpus_per_worker:
            raise UserError("The Ray cluster has no workers. Add some with `ray start --address`.")
        return cls(sum(cpus // cpus_per_worker for cpus, _ in sizes), cpus_per_worker, 0)

    def part_size(self, pixels: Pixels, images: int) -> int:
        if isinstance(pixels, SlideFiles):
            return 1
        size = max(_SMALLEST_PART, math.ceil(images / self.count / _PARTS_PER_WORKER))
        if isinstance(pixels, NpzRows | ParquetRows):  # A part unpacks what lies before it.
            return size
        return min(size, ROWS_PER_SHARD if self.gpus else _LARGEST_CPU_PART)


class ClusterEmbedder(Embedder):
    """Embeds on Ray workers. It connects only when there is work, and never loads the model."""

    def __init__(self, model: Model, devices: str, address: str) -> None:
        super().__init__(model, devices)
        self._address = address
        self._device = devices.strip().lower() if model.file else "cpu"

    def describe_devices(self) -> str:
        with _connected(self._address) as ray:
            kind = "GPUs" if self._plan(ray).gpus else "CPUs"
        return f"the {kind} of the Ray cluster at {self._address}"

    def _mode_for(self, pixels: Pixels, sample: list[str], int8: bool) -> Mode:
        """The mode that a worker chooses, since its hardware is the one that counts."""
        with _connected(self._address) as ray:
            plan = self._plan(ray)
            task = ray.remote(num_cpus=plan.cpus, num_gpus=plan.gpus)(quickest_mode)
            inputs = self._inputs(plan, pixels, sample)
            mode: Mode | str = ray.get(task.remote(inputs, sample, int8))
        if isinstance(mode, str):
            raise UserError(mode)
        return mode

    def fill(self, pixels: Pixels, todo: pd.DataFrame, mode: Mode, stores: Stores) -> Outcomes:
        if todo.empty:
            return
        with _connected(self._address) as ray, scratch_file(stores.vectors.folder) as marker:
            marker.touch()
            plan = self._plan(ray)
            inputs = self._inputs(plan, pixels, todo["image"].head(SAMPLE_SIZE).tolist())
            size = plan.part_size(pixels, len(todo))
            parts = [todo.iloc[start : start + size] for start in range(0, len(todo), size)]
            count = min(plan.count, len(parts))
            results = ray.data.from_pandas(parts).map_batches(
                Worker,
                fn_constructor_args=(inputs, mode, stores, marker),
                batch_size=size,
                batch_format="pandas",
                compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=count, max_size=count),
                num_cpus=plan.cpus,
                num_gpus=plan.gpus,
                max_restarts=_RETRIES,
                max_task_retries=_RETRIES,
            )
            for result in results.iter_batches(batch_size=None, prefetch_batches=0):
                if error := result["error"][0]:
                    raise UserError(error)
                for content, fault in zip(result["hash"], result["fault"], strict=True):
                    yield str(content), str(fault) or None

    def _plan(self, ray: Any) -> WorkerPlan:
        return WorkerPlan.of(
            [node["Resources"] for node in ray.nodes() if node["Alive"]], self._device
        )

    def _inputs(self, plan: WorkerPlan, pixels: Pixels, images: list[str]) -> WorkerInputs:
        hashes = zip(images, list(in_threads(pixels.hashers(images))), strict=True)
        test_image = next(
            ((image, digest) for image, digest in hashes if isinstance(digest, str)), None
        )
        device = "cuda" if plan.gpus else "cpu"
        model, pixels = _with_absolute_paths(self.model), _with_absolute_paths(pixels)
        return WorkerInputs(model, device, pixels, test_image, -(-self.dataset_size // plan.count))


def _with_absolute_paths(record: T) -> T:
    """The record with its paths made absolute, as a worker has another working folder."""
    instance: Any = record
    paths = {
        name: value.absolute() for name, value in vars(instance).items() if isinstance(value, Path)
    }
    return replace(instance, **paths) if paths else record


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Yields Ray, connected. A connection that the calling program made is reused and left open."""
    os.environ.update(_SHORT_TIMEOUTS | dict(os.environ) | NO_TELEMETRY)
    import ray.data

    connects = not ray.is_initialized()
    try:
        if connects:
            _connect(ray, address)
        yield ray
    except ray.exceptions.RayError as error:
        error_line = re.search(r"^[\w.]*Error\b.*", str(error), re.MULTILINE)  # Advice follows it.
        cause = error_line[0] if error_line else str(error).strip().rpartition("\n")[2]
        raise UserError(
            f"The Ray cluster failed ({cause}). Check that every machine has this version of "
            "uqcore and enough memory. What was finished is kept, and the next run goes on from "
            "there."
        ) from error
    finally:
        if connects:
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
