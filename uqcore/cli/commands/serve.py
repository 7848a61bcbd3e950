"""`uqcore serve` and `uqcore demo`."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from uqcore.cli import options
from uqcore.cli.flags import run_flag
from uqcore.dashboard.auth.access import LOCAL_NAMES, PROXY_VARIABLE, SIGN_IN_VARIABLE, Access
from uqcore.dashboard.auth.permissions import DATA_ROOT_VARIABLE, READ_ONLY_VARIABLE
from uqcore.data.readers.archives import LIMITS
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.demo import IMAGES, build_demo
from uqcore.pipeline.reporter import Terminal, as_job
from uqcore.store.cache import CACHE_VARIABLE, Cache

LOOPBACK = "127.0.0.1"
PORT = 8501
_SECONDS_TO_STOP = 5
_STREAMLIT_SETTINGS = {
    "server.headless": "true",
    "server.showEmailPrompt": "false",
    "server.fileWatcherType": "none",
    "server.maxUploadSize": str(LIMITS.megabytes),
    "browser.gatherUsageStats": "false",
    "client.showErrorDetails": "none",
    "logger.hideWelcomeMessage": "true",
}

Port = Annotated[int, Option(min=1, max=65535)]
Host = Annotated[
    str, Option(help="The address to listen on. Any other needs --sign-in or --behind-proxy.")
]
SignInFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Ask visitors to sign in. It names the provider and the users."),
]
BehindProxy = Annotated[
    str | None,
    Option(metavar="URL", help="A proxy at this address signs visitors in, so uqcore need not."),
]
ReadOnly = Annotated[
    bool | None,
    Option(
        "--read-only/--allow-changes",
        help="Whether visitors may add and remove studies. Default: read-only when shared.",
        show_default=False,
    ),
]
DataRoot = Annotated[
    Path | None,
    Option(metavar="DIR", help="Let visitors add data sets from the folders below this one."),
]


def serve(
    port: Port = PORT,
    host: Host = LOOPBACK,
    read_only: ReadOnly = None,
    data_root: DataRoot = None,
    cache: options.CacheFolder = None,
    sign_in: SignInFile = None,
    behind_proxy: BehindProxy = None,
) -> None:
    variables = permission_variables(read_only, data_root) | access_variables(sign_in, behind_proxy)
    with _dashboard(Cache.at(cache), host, port, variables):
        pass


def access_variables(sign_in: Path | None, behind_proxy: str | None) -> dict[str, str]:
    """The environment for these flags. Either sets both variables, to win over the other's."""
    file = str(sign_in.expanduser().absolute()) if sign_in else ""
    variables = {SIGN_IN_VARIABLE: file, PROXY_VARIABLE: behind_proxy or ""}
    return variables if sign_in or behind_proxy else {}


def permission_variables(read_only: bool | None, data_root: Path | None) -> dict[str, str]:
    """The flags that were given, as the environment that the dashboard reads."""
    variables = {} if read_only is None else {READ_ONLY_VARIABLE: str(int(read_only))}
    if data_root:
        if not data_root.expanduser().is_dir():
            raise UserError(f"There is no folder {data_root}. Check the path after --data-root.")
        variables[DATA_ROOT_VARIABLE] = str(data_root.expanduser().resolve())
    return variables


def demo(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Take the data sets in this folder.")
    ] = None,
    offline: Annotated[
        bool, Option("--offline", help="Download nothing: use generated images.")
    ] = False,
    no_serve: Annotated[bool, Option("--no-serve", help="Build the studies and stop.")] = False,
    limit: Annotated[int, Option(metavar="N", help="Images from each data set.")] = IMAGES,
    device: Annotated[str, run_flag("device")] = "auto",
    port: Port = PORT,
    host: Host = LOOPBACK,
    cache: options.CacheFolder = None,
    sign_in: SignInFile = None,
    behind_proxy: BehindProxy = None,
) -> None:
    demo_cache = Cache.at(cache)
    flags = [*(["--data", str(data)] if data else []), *(["--offline"] if offline else [])]
    command = shlex.join(["uqcore", "demo", *flags, "--limit", str(limit)])

    def build() -> None:
        with (
            Terminal() as terminal,
            as_job(demo_cache, "demo", "Building the demo", terminal) as job,
        ):
            context = RunContext(demo_cache, job, command=command).with_options(
                limit=limit, device=device
            )
            build_demo(context, data, offline)

    if no_serve:
        build()
        return
    with _dashboard(demo_cache, host, port, access_variables(sign_in, behind_proxy)) as address:
        try:
            build()
        except UserError as error:
            if not demo_cache.files():
                raise
            Terminal().warn(f"The demo is incomplete. {error}")
        Terminal().note(f"The dashboard stays at {address}. Press Ctrl-C to stop it.")


def app_file() -> Path:
    """The path of app.py: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[2]
    packed = package / "_app" / "app.py"
    return packed if packed.is_file() else package.parent / "app.py"


def server_command(host: str, port: int) -> list[str]:
    settings = _STREAMLIT_SETTINGS | {"server.address": host, "server.port": str(port)}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    # -P keeps a stray module in the working folder from standing in for a real one.
    return [sys.executable, "-P", "-m", "streamlit", "run", str(app_file()), *flags]


@contextmanager
def _dashboard(cache: Cache, host: str, port: int, variables: dict[str, str]) -> Iterator[str]:
    """Serves from the start of the block until Ctrl-C or SIGTERM, which end the block too."""
    environment = os.environ | variables | {CACHE_VARIABLE: str(cache.root)}
    access = Access.of(environment)
    if reason := access.refusal_reason(host):
        raise UserError(reason)
    _check_port_free(host, port)
    terminal, direct_url = Terminal(), f"http://{f'[{host}]' if ':' in host else host}:{port}"
    if access.proxy and host not in LOCAL_NAMES:
        may_change = environment.get(READ_ONLY_VARIABLE) == "0"
        changes = ", and add or remove studies" if may_change else ""
        terminal.warn(
            f"Whoever can reach {direct_url} skips the proxy, and can open the dashboard and its "
            f"images{changes}. Let only the proxy reach it."
        )
    if access.url.startswith("http:"):
        terminal.warn(f"{access.url} is not HTTPS, so images and sign-ins travel unencrypted.")
    address = access.url or direct_url
    terminal.note(f"The dashboard is at {address}")
    for stop in (signal.SIGINT, signal.SIGTERM):  # A background job starts with SIGINT ignored.
        signal.signal(stop, signal.default_int_handler)
    server = subprocess.Popen(server_command(host, port), env=environment)
    try:
        with suppress(KeyboardInterrupt):
            yield address
            if server.wait():
                raise UserError("The dashboard stopped. Its messages above say why.")
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_SECONDS_TO_STOP)
        server.kill()


def _check_port_free(host: str, port: int) -> None:
    """Refuses a port in use. The server would too, but unseen behind the demo's progress."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
