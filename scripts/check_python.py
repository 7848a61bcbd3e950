"""Exits with the reason if the locked dependencies cannot be installed for this Python.

It must run on any Python, however old, so it has no f-strings and no annotations.
"""

import platform
import sys

OLDEST, NEWEST = (3, 11), (3, 14)

if not OLDEST <= sys.version_info[:2] <= NEWEST:
    sys.exit(
        "uqcore needs Python %d.%d to %d.%d, " % (OLDEST + NEWEST)
        + "and %s is %d.%d. " % ((sys.executable,) + sys.version_info[:2])
        + "Install one, and name it: make run PYTHON=python3.12"
    )

if platform.system() == "Darwin" and platform.machine() != "arm64":
    sys.exit(
        "uqcore needs a current torch, and there is none for Intel Macs. Use Linux, Windows or a "
        "Mac with Apple silicon. If this is one, its Python is an Intel build: install an arm64 "
        "one, and name it: make run PYTHON=/opt/homebrew/bin/python3"
    )

try:
    import ensurepip  # noqa: F401
except ImportError:
    sys.exit(
        "This Python cannot make a virtual environment. On Debian or Ubuntu: "
        "sudo apt install python%d.%d-venv" % sys.version_info[:2]
    )
