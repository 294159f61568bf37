"""Stops a list, a table or a running sum from keeping more on the GPU than the job will read."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import Iterator, NamedTuple

from .. import flow, source, tree
from ..cure import SAME, Cure, Edit, listed
from ..facts import Holder, Value
from ..job import Job

_ADDERS = ("append", "appendleft", "add", "put", "extend")
_ON_HOST = ("item", "tolist", "numpy", "cpu", "len", "int", "str")
_WRITERS = ("save", "dump", "dumps", "print", "DataFrame")
# A container with this share of the room in tensors of its own is not cured by freeing what they keep alive.
HEAVY_SHARE = 0.25
LEAST_ITEMS = 2


class Keeping(NamedTuple):
    """A place where a value goes into a container."""

    container: ast.expr
    value: ast.expr
    is_running_total: bool = False


def _keepings(job: Job) -> Iterator[Keeping]:
    for call in job.project.calls_to(*_ADDERS):
        container = tree.receiver(call)
        if container is not None and len(call.args) == 1 and isinstance(tree.parent(call), ast.Expr):
            yield Keeping(container, call.args[0], is_running_total=tree.called(call) == "extend")
    for statement in tree.find(job.project.modules, ast.stmt):
        value = getattr(statement, "value", None)
        for target in tree.targets(statement) if value is not None else []:
            assert value is not None
            if isinstance(statement, ast.AugAssign) or _reads(value, target):
                yield Keeping(target, value, is_running_total=True)
            elif isinstance(target, ast.Subscript):
                yield Keeping(target.value, value)
            elif isinstance(value, (ast.ListComp, ast.DictComp)) and not job.was_running(value):
                yield Keeping(target, value.elt if isinstance(value, ast.ListComp) else value.value)


def _reads(value: ast.expr, target: ast.expr) -> bool:
    alike = (node for node in tree.find(value, type(target)) if tree.last_name(node) == tree.last_name(target))
    return any(source.text(node) == source.text(target) for node in alike)


def release(job: Job) -> Iterator[Cure]:
    groups: dict[str, list[Keeping]] = {}
    for keeping in _keepings(job):
        if tree.called(keeping.value) not in _ON_HOST and tree.dotted(getattr(keeping.value, "func", None)) != "float":
            groups.setdefault(tree.last_name(flow.base_of(keeping.container)), []).append(keeping)
    light: dict[str, list[Edit]] = {}
    moved: dict[str, list[Edit]] = {}
    saves = 0
    for name, keepings in groups.items():
        outline = outline_of(job, name)
        if outline is None or any(_feeds_backward(job, keeping) for keeping in keepings if outline.has_graph()):
            continue
        is_heavy = outline.bytes > HEAVY_SHARE * job.facts.room and not outline.has_view()
        if not is_heavy and (outline.has_graph() or outline.has_view() and job.is_material(outline.bytes)):
            light[name] = [edit for keeping in keepings for edit in _converted(job, keeping, outline, to_host=False)]
        if job.is_material(outline.bytes) and outline.count >= LEAST_ITEMS:
            moved[name] = [edit for keeping in keepings for edit in _converted(job, keeping, outline, to_host=True)]
            saves += outline.bytes
    is_leak = job.facts.verdict == "leak"
    if any(light.values()):
        text = f"Keep only the values in {_names(light)}, not the graphs or the larger tensors that they hold on to."
        yield Cure(text, "release", SAME, _all(light), removes_cause=is_leak or _has_kept_graph(job), keeps_backward=True)
    # A key-value cache is an object that tree_map does not enter, and the model needs it on the GPU again.
    if any(moved.values()) and not job.facts.keeps_caches:
        text = f"Keep what goes into {_names(moved)} on the CPU"
        edits = _all({**light, **moved})
        readers = [node for name in moved for node in flow.carriers(job.project, _readers(job, groups[name]))]
        plain = Cure(text + ".", "release", SAME, edits, None if is_leak else saves, removes_cause=is_leak, keeps_backward=True)
        back = _brought_back(readers)
        fetching = [replace(plain, text=text + ", until it is joined.", edits=[*edits, *back])] if back else []
        # A replay buffer's samples go on to the model, where results are only looked at.
        is_trained_on = any(tree.called(node) in flow.BACKWARD for node in readers)
        yield from [*fetching, plain] if is_trained_on else [plain, *fetching]
    yield from _comprehensions(job)


def _readers(job: Job, keepings: list[Keeping]) -> list[ast.expr]:
    places = [(tree.statement_of(keeping.value), tree.dotted(flow.base_of(keeping.container))) for keeping in keepings]
    return [use for statement, name in places for use in flow.uses(job.project, statement, name)]


def _brought_back(readers: list[ast.AST]) -> list[Edit]:
    joins = [node for node in dict.fromkeys(readers) if tree.called(node) in ("cat", "stack")]
    outermost = [node for node in joins if not any(above in joins for above in tree.ancestors(node))]
    return [source.chain(node, ".cuda()") for node in outermost if tree.last_name(tree.parent(node)) not in _ON_HOST]


def _names(edits: dict[str, list[Edit]]) -> str:
    return listed(name for name in edits if edits[name])


def _all(edits: dict[str, list[Edit]]) -> list[Edit]:
    return [edit for group in edits.values() for edit in group]


def _has_kept_graph(job: Job) -> bool:
    return any(holder.kind == "sum" for holder in job.facts.holders)


def _holder(job: Job, name: str) -> Holder | None:
    """The one whose last name this is, keys apart."""
    return next((holder for holder in job.facts.holders if re.sub(r"\[.*?\]", "", holder.name).split(".")[-1] == name), None)


def outline_of(job: Job, name: str) -> Value | None:
    """What the census saw under the name. Of a holder that lay deeper than any outline, the items' kind is unknown."""
    holder, values = _holder(job, name), job.values_named(name)
    for value in values:
        is_total = value.graph and (holder is not None and holder.kind == "sum" or job.facts.verdict == "leak")
        if is_total or value.kind not in ("tensor", "module", "optimizer"):
            return value
    if holder is None or holder.kind not in ("collection", "graph", "view", "sum"):
        return None
    kind = "tensor" if holder.kind == "sum" else ""
    item = Value("[...]", kind, holder.bytes, graph=holder.kind in ("graph", "sum"), view=holder.kind == "view")
    return item if holder.kind == "sum" else Value(name, "list", holder.bytes, holder.count, parts=[item])


def _feeds_backward(job: Job, keeping: Keeping) -> bool:
    return flow.feeds_backward(job.project, _readers(job, [keeping]))


def _converted(job: Job, keeping: Keeping, outline: Value, to_host: bool) -> list[Edit]:
    container = _part_at(outline, keeping.container)
    if container is None or keeping.is_running_total and container.kind == "tensor" and to_host:
        return []
    item = container if keeping.is_running_total else next(iter(container.parts), None)
    if item is None:
        return []
    given = _given_by_callers(job, keeping) if container.kind == "tensor" or item.kind == "tensor" else []
    return [edit for value in given or [keeping.value] for edit in _Converter(job, keeping, to_host).edits(value, item)]


def _part_at(outline: Value, container: ast.expr) -> Value | None:
    """Gives the outline of log["loss"], from that of log."""
    if flow.base_of(container) is container:
        return outline
    inner = container.value if isinstance(container, ast.Subscript) else tree.receiver(container)  # type: ignore[arg-type]
    above = _part_at(outline, inner) if inner else None
    key = tree.last_name(container) if isinstance(container, ast.Subscript) else ""
    return next((part for part in (above.parts if above else []) if not key or part.name in (key, "[...]")), None)


def _given_by_callers(job: Job, keeping: Keeping) -> list[ast.expr]:
    """A meter's method serves plain numbers too, so its callers are edited, and only those of a meter that holds tensors."""
    method = tree.function_of(keeping.value)
    if method is None or not tree.is_method(method):
        return []
    parameter = next((name for name in tree.parameters(method)[1:] if name in tree.reads(keeping.value)), None)
    holders = {word for holder in job.facts.holders for word in re.findall(r"\w+", holder.name)}
    calls = [call for call in job.project.callers(method) if tree.last_name(tree.receiver(call)) in holders]
    return list(filter(None, (tree.passed(call, method, parameter) for call in calls))) if parameter else []


class _Converter:
    """Edits an expression part by part, as its outline says."""

    def __init__(self, job: Job, keeping: Keeping, to_host: bool) -> None:
        self._job = job
        self._name = tree.last_name(flow.base_of(keeping.container))
        self._to_host = to_host

    def edits(self, node: ast.expr, value: Value) -> list[Edit]:
        if value.kind == "tensor" or value.kind == "module":
            methods = self._methods(value)
            return [source.chain(node, methods)] if methods else []
        if value.kind == "optimizer":
            return []
        if not value.parts:
            return self._each_tensor(node, value)
        entries = _entries(node)
        if entries:
            parts = {part.name: part for part in value.parts}
            pairs = [(key, item, parts.get(key) or parts.get("[...]")) for key, item in entries]
            return [edit for key, item, part in pairs if part for edit in self._entry(key, item, part)]
        made = self._where_made(node)
        if made:
            return [edit for literal in made for edit in self.edits(literal, value)]
        return self._each_tensor(node, value)

    def _methods(self, value: Value) -> str:
        detach = ".detach()" if value.has_graph() and value.kind != "module" else ""
        return detach + (".cpu()" if self._to_host else ".clone()" if value.has_view() else "")

    def _entry(self, key: str, item: ast.expr, part: Value) -> list[Edit]:
        if not self._to_host or part.kind not in ("module", "optimizer") or self._is_read(key, item):
            return self.edits(item, part)
        table = tree.parent(item)
        if not isinstance(table, ast.Dict):
            return [source.replace(item, "None")]
        return [source.drop_item(table.keys[table.values.index(item)] or item, item)]

    def _is_read(self, key: str, item: ast.expr) -> bool:
        project = self._job.project
        if key.isdigit():
            return True
        strings = [node for node in tree.find(project.modules, ast.Constant) if node.value == key]
        is_named = any(tree.parent(node) is not tree.parent(item) for node in strings)
        is_attribute = any(node.attr == key and tree.is_read(node) for node in tree.find(project.modules, ast.Attribute))
        is_written = any(
            tree.dotted(given) in (self._name, "best") for call in project.calls_to(*_WRITERS) for given in call.args
        )
        return is_named or is_attribute or is_written

    def _where_made(self, node: ast.expr) -> list[ast.expr]:
        """The literals that a name was given, or that a function of the job's returns."""
        if isinstance(node, ast.Name):
            defined = tree.definition(node)
            return [] if defined is None else [defined] if _entries(defined) else self._where_made(defined)
        callees = self._job.project.callees(node) if isinstance(node, ast.Call) else []
        returned = [found.value for function in callees for found in tree.find_own(function, ast.Return) if found.value]
        return returned if all(map(_entries, returned)) else []

    def _each_tensor(self, node: ast.expr, value: Value) -> list[Edit]:
        methods = self._methods(value)
        if value.kind == "list" and [part.kind for part in value.parts] == ["tensor"]:
            return [source.replace(node, f"[tensor{methods} for tensor in {source.operand(node)}]")]
        mapped = source.EACH_TENSOR.format(methods=methods, value=source.text(node))
        return [source.replace(node, mapped), *source.importing(node, "torch")]


def _entries(node: ast.expr) -> list[tuple[str, ast.expr]]:
    if isinstance(node, ast.Dict):
        return [(tree.string(key), value) for key, value in zip(node.keys, node.values)]
    if isinstance(node, (ast.Tuple, ast.List)):
        return [(str(position), item) for position, item in enumerate(node.elts)]
    if isinstance(node, ast.Call) and (tree.called(node) == "dict" or tree.called(node)[:1].isupper()):
        return [(keyword.arg or "", keyword.value) for keyword in node.keywords]
    return []


def _comprehensions(job: Job) -> Iterator[Cure]:
    """A list that is still being built has no name for a census to find."""
    for node in tree.find(job.failing, ast.ListComp) if job.facts.verdict == "leak" else []:
        if job.was_running(node.elt) and not flow.feeds_backward(job.project, [node]):
            for methods, how in ((".detach().clone()", "as copies of their own"), (".detach().cpu()", "on the CPU")):
                text = f"Keep the items of the list at {source.place(node)} {how}."
                yield Cure(text, "release", SAME, [source.chain(node.elt, methods)], removes_cause=True)


def join_on_host(job: Job) -> Iterator[Cure]:
    """A tensor that grows by being joined to itself."""
    for keeping in _keepings(job):
        name = tree.dotted(keeping.container)
        for join in tree.calls(keeping.value, "cat", "vstack", "concat") if keeping.is_running_total else []:
            parts = getattr(next(iter(join.args), None), "elts", [])
            if name in map(tree.dotted, parts) and job.is_material(job.bytes_under(join)) and not _feeds_backward(job, keeping):
                edits = [source.chain(part, ".detach().cpu()") for part in parts]
                yield Cure(f"Gather {name} on the CPU.", "release", SAME, edits, removes_cause=job.facts.verdict == "leak")


def drop_tracebacks(job: Job) -> Iterator[Cure]:
    """An exception keeps every frame that it passed through, with their tensors."""
    if not any(holder.kind == "traceback" for holder in job.facts.holders):
        return
    edits = []
    for keeping in _keepings(job):
        caught = [above.name for above in tree.ancestors(keeping.value) if isinstance(above, ast.ExceptHandler)]
        kept = [node for node in tree.find(keeping.value, ast.Name) if node.id in caught]
        edits += [source.chain(node, ".with_traceback(None)") for node in kept]
    if edits:
        yield Cure("Keep the errors without their tracebacks, which hold tensors.", "release", SAME, edits, removes_cause=True)
