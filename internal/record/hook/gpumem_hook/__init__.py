"""Records a PyTorch job from inside. It uses the standard library alone, and never imports torch or starts CUDA."""

from __future__ import annotations

from . import imports, support

_installed = False


def _attach(cuda: object) -> None:
    from .recorder import Recorder

    support.mark("torch")
    Recorder(cuda).await_cuda()


def install() -> None:
    global _installed
    if not _installed:
        _installed = True
        support.mark("python")
        imports.when_imported("torch.cuda", _attach)
