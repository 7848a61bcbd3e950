"""On PYTHONPATH, this stops any reach for another machine before it happens, and says so."""

import sys


def _stop_foreign(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in (None, "localhost", "::1") and not host.startswith("127."):
        print(f"REACHED FOR {host}", file=sys.stderr, flush=True)
        raise OSError(f"{host} is another machine")


sys.addaudithook(_stop_foreign)
