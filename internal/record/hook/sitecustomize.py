"""Loaded by every Python that gpumem run starts: arms the hook, then runs the sitecustomize that this one hides."""

import os
import sys


def _run_hidden_sitecustomize() -> None:
    import importlib.machinery
    import importlib.util

    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        module = importlib.util.module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


try:
    import gpumem_hook

    gpumem_hook.install()
except Exception as error:
    sys.stderr.write("gpumem: this process is not recorded: " + repr(error) + "\n")

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_run_hidden_sitecustomize()
