"""Records a PyTorch job from inside. It uses the standard library alone, and never imports torch or starts CUDA."""

from __future__ import annotations

import sys

from . import support

TYPE_CHECKING = False  # importing typing would slow every Python's start
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _CudaImportWatcher:
    """A finder that finds nothing itself, but acts once the job has imported torch.cuda."""

    def __init__(self) -> None:
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch.cuda" or self.searching:
            return None
        import importlib.util

        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None:
            support.guarded(self._wrap)(spec.loader)
        return spec

    def _wrap(self, loader: Any) -> None:
        load = loader.exec_module

        def load_then_attach(module: ModuleType) -> None:
            loader.exec_module = load
            load(module)
            support.guarded(self._attach)(module)

        loader.exec_module = load_then_attach

    def _attach(self, cuda: ModuleType) -> None:
        from .recorder import Recorder

        sys.meta_path.remove(self)
        support.mark("torch")
        Recorder(cuda).await_cuda()


def install() -> None:
    support.mark("python")
    sys.meta_path.insert(0, _CudaImportWatcher())
