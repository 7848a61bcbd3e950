"""A Ray cluster on the loopback address, and images whose reading can be watched."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from uqcore.data.source import Files
from uqcore.pipeline.embedding.cluster import NO_TELEMETRY

_NO_TPU = {"TPU": 0}  # A machine with one asks the cloud's metadata service about it.
_QUICK_TO_MISS_A_MACHINE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


@contextmanager
def local_cluster():
    """A head that does no work, and two workers, each with a GPU in name only."""
    with TemporaryDirectory(prefix="ray") as home:  # Short, for the sockets in it.
        # Without this file the head asks the metadata service which cloud it is in, even with
        # usage statistics and the dashboard off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        loopback_only = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        variables = NO_TELEMETRY | loopback_only | {"HOME": home, "RAY_TMPDIR": home}
        with mock.patch.dict(os.environ, variables):
            import ray
            from ray.cluster_utils import Cluster

            assert ray.util.get_node_ip_address() == "127.0.0.1"
            cluster = Cluster(enable_token_auth=False)
            try:
                cluster.add_node(
                    num_cpus=0,
                    resources=_NO_TPU,
                    include_dashboard=False,
                    no_monitor=True,
                    _system_config=dict(_QUICK_TO_MISS_A_MACHINE),
                )
                for _ in range(2):
                    cluster.add_node(num_cpus=1, num_gpus=1, resources=_NO_TPU)
                yield cluster
            finally:
                ray.shutdown()
                cluster.shutdown()


@dataclass(frozen=True)
class WatchedFiles(Files):
    """Workers sign in under `log`. The first to reach `stall` hangs."""

    log: Path
    stall: str = ""

    def _load(self, image, min_side):
        import ray

        machine = ray.get_runtime_context().get_node_id()
        (self.log / f"{machine}.worker").touch()
        if image == self.stall and not list(self.log.glob("*.stalled")):
            (self.log / f"{machine}.stalled").touch()
            wait_for(lambda: False)
        return super()._load(image, min_side)


def wait_for(found):
    for _ in range(1200):
        if result := found():
            return result
        time.sleep(0.1)
    raise TimeoutError
