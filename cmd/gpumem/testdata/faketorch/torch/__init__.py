"""Just enough of PyTorch for the hook. Its snapshots are the file that FAKE_SNAPSHOT names."""

from . import cuda
from .optim import optimizer


class _C:
    _cuda_attach_out_of_memory_observer = cuda.observers.append


def step(keep=0):
    cuda.allocate(keep)
    for hook in optimizer.hooks:
        hook(optimizer, (), {})
