"""Tells of every optimizer step, compiled or not.

torch.compile traces a step's hooks once. A call that it cannot trace would break the job's graph, and a counter would
have it compile again at every step. What it does repeat after each run is a plain assignment. So a compiled step
replaces a token, and the token that it drops tells of the step.
"""

from __future__ import annotations

import sys
from typing import Any, Callable

from . import imports
from .objects import attributes, of_class


def has_optimizer() -> bool:
    """Holds from the moment that the job makes one, since PyTorch then wraps the step of its class and marks that.

    It changes nothing in the job. But some versions before 2.7 mark every class once the job compiles.
    """
    base = attributes(sys.modules.get("torch.optim.optimizer")).get("Optimizer")
    classes = [base] if base else []
    for cls in classes:
        if "hooked" in attributes(of_class(cls, "__dict__").get("step")):
            return True
        classes += type.__subclasses__(cls)
    return False


class Steps:
    def __init__(self, on_step: Callable[[object, str], None]) -> None:
        """on_step gets a value that tells one optimizer from another, and the name of its class."""
        self._on_step = on_step
        self._token_class: type | None = None
        self._token: Any = None

    def start(self) -> None:
        compiler = getattr(sys.modules["torch"], "compiler", None)
        is_compiling = getattr(compiler, "is_compiling", bool)

        def after_step(optimizer: object, *_: object) -> None:
            if not is_compiling():
                self._on_step(id(optimizer), type(optimizer).__name__)
            elif self._token_class is not None:
                token = self._token_class()
                token.optimizer = type(optimizer).__name__
                self._token = token

        sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(after_step)
        imports.when_imported("torch._dynamo", self._follow_compiled_steps)

    def _follow_compiled_steps(self, dynamo: Any) -> None:
        is_finalizing = sys.is_finalizing

        def dropped(token: Any) -> None:
            # The compiler makes tokens of its own while it traces, and names no optimizer in them.
            if hasattr(token, "optimizer") and not is_finalizing():
                self._on_step(token.optimizer, token.optimizer)

        untraced = dynamo.disable(dropped)
        self._token_class = type("Token", (), {"__del__": untraced})
