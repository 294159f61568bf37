"""Splits the batch inside a hand-written training step, and adds the parts' gradients up. Steps and data stay as they are."""

from __future__ import annotations

import ast
import re
from typing import Iterator, NamedTuple

from .. import batches, flow, source, steps, tree
from ..cure import CHANGED, EQUIVALENT, Cure, Edit
from ..facts import Value
from ..job import Job

# A loss with one of these compares a batch's examples with each other.
_ACROSS_THE_BATCH = re.compile(r"\.T\b|\.t\(\)|\b(arange|eye|cdist|roll|randperm|std|var)\(|\.chunk\(2\)")
_SUM = re.compile(r"""reduction\s*=\s*["']sum|\.sum\(\)""")
_MEAN_OR_DIVISION = re.compile(r"\.mean\(\)| / ")
# The first dimension of a graph's tensors is its nodes, which cannot be taken apart.
_GRAPH = re.compile(r"edge|adj")
_TIME_FIRST = re.compile(r"(LSTM|GRU|RNN|MultiheadAttention|Transformer((En|De)coderLayer)?)$")


class _Input(NamedTuple):
    """A tensor, or a table of tensors, whose first dimension is the batch."""

    name: str
    part: str  # the name of one part of it
    size: int
    key: str  # of one of a table's tensors

    def chunks(self, count: int) -> str:
        if not self.key:
            return f"{self.name}.chunk({count})"
        return f"[dict(zip({self.name}, parts)) for parts in zip(*(value.chunk({count}) for value in {self.name}.values()))]"

    def share(self) -> str:
        index = f'["{self.key}"]' if self.key else ""
        return f" * (len({self.part}{index}) / len({self.name}{index}))"


def split_step(job: Job) -> Iterator[Cure]:
    for step in steps.running(job):
        inputs, loss = _inputs(job, step.statements), steps.loss_of(step.backward)
        clearing = [statement for statement in step.statements if tree.calls(statement, "zero_grad")]
        body = [statement for statement in step.statements if statement not in clearing]
        if not inputs or loss is None or _has_effects(body, step.backward) or not _stands_apart(job, body):
            continue
        if _keeps_state(body):
            continue
        count = batches.divisor(job, inputs[0].size)
        code = _code_of(job, body)
        is_sum = bool(_SUM.search(code))
        share = "" if is_sum and not _MEAN_OR_DIVISION.search(code) else inputs[0].share()
        kept = {name: source.unused_name(loss, name.replace(".", "_") + "_parts") for name in _read_later(job, body)}

        heading = [*map(source.moved, clearing), *(f"{parts} = []" for parts in kept.values()), _loop(inputs, count)]
        within = [*_on_parts(body, inputs, loss, share), *map(source.instead, clearing)]
        edits: list[Edit] = [*source.under(step.statements, *heading, changed=within), *source.importing(loss, "torch")]
        edits.append(source.after(step.statements[-1], *_gathering(kept, loss, share)))

        is_uncertain = is_sum and share or _ACROSS_THE_BATCH.search(code)
        text = f"Split each batch of {inputs[0].size} in {count}, and add the parts' gradients up before the update."
        yield Cure(text, "batch", CHANGED if job.has_batch_norm() or is_uncertain else EQUIVALENT, edits)


def _inputs(job: Job, step: list[ast.stmt]) -> list[_Input]:
    """All the tensors that the step is given. There are none unless they are of one batch."""
    variables = job.variables_at(step[0])
    names = sorted(tree.reads(step) & variables.keys() - tree.writes(step))
    inputs = []
    for value in (variables[name] for name in names if variables[name].kind not in ("module", "optimizer")):
        tensors = [tensor for tensor in _tensors_in(value) if tensor.shape]
        sizes = {tensor.shape[0] for tensor in tensors}
        is_table = value.kind in ("dict", "BatchEncoding", "BatchFeature")
        if len(sizes) > 1 or value.has_graph() or sizes and value.kind in ("list", "tuple") or _GRAPH.search(value.name):
            return []
        if sizes and (is_table or value.kind == "tensor"):
            part = source.unused_name(step[0], f"{value.name}_part")
            inputs.append(_Input(value.name, part, sizes.pop(), tensors[0].name if is_table else ""))
    return inputs if len({found.size for found in inputs}) == 1 and inputs[0].size > 1 else []


def _tensors_in(value: Value) -> list[Value]:
    parts = (part for part in value.parts if part.kind not in ("module", "optimizer"))
    return [value] if value.kind == "tensor" else [tensor for part in parts for tensor in _tensors_in(part)]


def _has_effects(body: list[ast.stmt], backward: ast.Call) -> bool:
    """A line that counts, logs or prints would do so once for each part."""
    calls = [statement for statement in tree.find(body, ast.Expr) if statement.value is not backward]
    own = tree.writes(tree.find(body, ast.Assign))
    return bool(calls) or any(tree.dotted(statement.target) not in own for statement in tree.find(body, ast.AugAssign))


def _keeps_state(body: list[ast.stmt]) -> bool:
    """A variable that the step changes, and may read before setting it, would hand one part's value to the next part."""
    stores = [flow.base_of(node) for node in tree.find(body, ast.Subscript) if isinstance(node.ctx, ast.Store)]
    changed = tree.writes(body) | set(map(tree.dotted, stores))
    reads = (use for use in tree.references(body) if tree.is_read(use) and use not in stores)
    return not all(flow.is_set_within(body, use) for use in reads if tree.dotted(use) in changed)


def _stands_apart(job: Job, body: list[ast.stmt]) -> bool:
    """Holds if the first dimension is the batch, and no later backward pass needs the step's graph, as a GAN's second does."""
    if any(_TIME_FIRST.match(tree.called(call)) and not tree.argument(call, "batch_first") for call in job.project.calls):
        return False
    made = [(statement, name) for statement in tree.find(body, ast.Assign) for name in tree.writes(statement.targets)]
    uses = [(statement, use) for statement, name in made for use in flow.uses(job.project, statement, name)]
    later = [use for statement, use in uses if not tree.holding(body, use) or tree.start(use) < tree.end(statement)]
    return not flow.feeds_backward(job.project, later)


def _code_of(job: Job, body: list[ast.stmt]) -> str:
    """The text that works the loss out. A model's layers are left out."""
    functions = [node for node in job.project.reachable(body) if getattr(node, "name", "") != "forward"]
    criteria = [tree.definition(call.func) for call in tree.find(body, ast.Call)]
    return " ".join(source.text(node) for node in (*functions, *criteria) if node)


def _loop(inputs: list[_Input], count: int) -> str:
    chunks = ", ".join(found.chunks(count) for found in inputs)
    return f"for {', '.join(found.part for found in inputs)} in {f'zip({chunks})' if inputs[1:] else chunks}:"


def _on_parts(body: list[ast.stmt], inputs: list[_Input], loss: ast.expr, share: str) -> list[source.Splice]:
    """Has the step read the parts, and weigh its loss by a part's share."""
    parts = {found.name: found.part for found in inputs}
    renames = {node: source.replace(node, parts[node.id]) for node in tree.find(body, ast.Name) if node.id in parts}
    weighed = source.text(loss, list(renames.values()))
    if not isinstance(loss, ast.BinOp) or not isinstance(loss.op, (ast.Mult, ast.Div)):
        weighed = source.operand(loss, list(renames.values()))
    outside = [splice for node, splice in renames.items() if not tree.is_within(node, loss)]
    return [*outside, source.replace(loss, weighed + share if source.is_bracketed(loss) or not share else f"({weighed}{share})")]


def _read_later(job: Job, body: list[ast.stmt]) -> list[str]:
    """What the rest of the loop reads of the step's results, as loss or outputs.logits."""
    read = []
    for statement in tree.find(body, ast.Assign):
        for name in sorted(tree.writes(statement.targets)):
            for use in (use for use in flow.uses(job.project, statement, name) if not tree.holding(body, use)):
                field = tree.parent(use)
                read.append(tree.dotted(field) if isinstance(field, ast.Attribute) and field.attr in ("loss", "logits") else name)
    return list(dict.fromkeys(read))


def _gathering(kept: dict[str, str], loss: ast.expr, share: str) -> list[str]:
    """The lines that give the whole batch's results their old names."""
    losses = {name for name in kept if name in tree.reads(loss) or "loss" in name.lower()}
    inside = [f"    {parts}.append({name}.detach(){share if name in losses else ''})" for name, parts in kept.items()]
    return inside + [f"{name} = {'sum' if name in losses else 'torch.cat'}({parts})" for name, parts in kept.items()]
