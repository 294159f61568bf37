"""Loaded by every Python that gpumem run starts: arms the hook, then runs the sitecustomize that this one hides.

Python 2.7 must be able to read this file, so its types are in comments.
"""

import os
import sys

OLDEST_PYTHON = (3, 8)  # that of PyTorch 2.1


def _arm():
    # type: () -> None
    try:
        import gpumem_hook

        gpumem_hook.install()
    except Exception as error:
        sys.stderr.write("gpumem: this process is not recorded: " + repr(error) + "\n")


def _run_hidden_sitecustomize():
    # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if sys.version_info >= OLDEST_PYTHON:
    _arm()
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_run_hidden_sitecustomize()
