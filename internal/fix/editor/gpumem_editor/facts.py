"""What gpumem measured of the failure. internal/fix/facts.go writes these, and internal/trace/inside.go describes the census."""

from __future__ import annotations

import dataclasses
import typing
from dataclasses import dataclass, field
from typing import Any, Dict, List, TypeVar

Record = TypeVar("Record")


@dataclass(frozen=True)
class Frame:
    file: str = ""  # relative to the working folder, if it is the job's
    line: int = 0
    function: str = ""


@dataclass
class Live:
    """The blocks from one stack that were live at the failure."""

    stack: List[Frame] = field(default_factory=list)  # innermost first
    phase: str = ""
    bytes: int = 0
    blocks: int = 0


@dataclass
class Value:
    """A variable, or a part of one, that leads to GPU memory."""

    name: str = ""
    kind: str = ""  # tensor, module, optimizer, or the name of a container's class
    bytes: int = 0
    count: int = 0
    shape: List[int] = field(default_factory=list)
    dtype: str = ""
    graph: bool = False
    view: bool = False
    parts: List[Value] = field(default_factory=list)

    def has_graph(self) -> bool:
        return self.graph or any(part.has_graph() for part in self.parts)

    def has_view(self) -> bool:
        return self.view or any(part.has_view() for part in self.parts)


@dataclass
class Scope:
    """A running frame of the job's."""

    file: str = ""
    line: int = 0
    variables: List[Value] = field(default_factory=list)


@dataclass
class Holder:
    name: str = ""
    kind: str = ""
    count: int = 0
    bytes: int = 0


@dataclass
class Blocks:
    """Like modules that a network runs one after another."""

    class_name: str = ""
    count: int = 0
    paths: List[str] = field(default_factory=list)  # from the network, if the class's name does not tell them from others


@dataclass
class Network:
    """A module that a variable of the job's holds, or that was running."""

    file: str = ""
    line: int = 0
    name: str = ""
    class_name: str = ""
    running: bool = False
    training: bool = False
    trained: bool = False  # an optimizer has some of its weights
    batch_norm: bool = False
    untrained: List[str] = field(default_factory=list)  # paths to parts that take gradients which no optimizer uses
    switch: str = ""  # the path to a library's method that turns checkpointing on
    blocks: List[Blocks] = field(default_factory=list)
    chains: List[str] = field(default_factory=list)  # paths to long Sequentials of plain layers


@dataclass
class Edit:
    """Is edit.Edit."""

    target: str = ""
    owner: str = ""
    name: str = ""
    op: str = ""
    value: Any = None
    python: str = ""  # the value as source
    at_least: int = 0


@dataclass
class Advice:
    """One of the report's own fixes."""

    text: str = ""
    change: str = ""
    results: str = ""
    edits: List[Edit] = field(default_factory=list)


@dataclass
class Facts:
    verdict: str = ""
    phase: str = ""
    findings: List[str] = field(default_factory=list)
    room: int = 0
    need: int = 0
    need_is_bound: bool = False
    parts: Dict[str, int] = field(default_factory=dict)  # of the need, by kind of tensor
    requested: int = 0
    gradients_on: bool = False
    model_frozen: bool = False  # none of the running model's parameters requires a gradient
    keeps_caches: bool = False  # the leak is of key-value caches
    can_expand: bool = False  # PyTorch ran without expandable segments
    host_spare: int = 0
    stack: List[Frame] = field(default_factory=list)  # of the request that failed, innermost first
    live: List[Live] = field(default_factory=list)
    backwards: List[Frame] = field(default_factory=list)  # every line that led to a backward pass
    holders: List[Holder] = field(default_factory=list)
    scopes: List[Scope] = field(default_factory=list)  # innermost first
    networks: List[Network] = field(default_factory=list)
    advice: List[Advice] = field(default_factory=list)


def read(kind: type[Record], data: Any) -> Record:
    """Fills a record from JSON. What is null or missing keeps its default."""
    hints = typing.get_type_hints(kind)
    return kind(**{name: _convert(hint, data[name]) for name, hint in hints.items() if data.get(name) is not None})


def _convert(hint: Any, value: Any) -> Any:
    if typing.get_origin(hint) is list:
        return [_convert(typing.get_args(hint)[0], item) for item in value]
    return read(hint, value) if isinstance(hint, type) and dataclasses.is_dataclass(hint) else value
