"""Turns gradients off where no backward pass uses them."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from .. import flow, source, tree
from ..cure import CHANGED, SAME, Cure, Edit, listed
from ..facts import Network
from ..job import MODEL_PHASES, Allocation, Job

# What a network's parameters can be given to without being trained by it.
_ONLY_READS = ("zip", "sum", "len", "next", "clip_grad_norm_", "clip_grad_value_", "print")
_STORES = (ast.Assign, ast.AugAssign)


def no_grad(job: Job) -> Iterator[Cure]:
    if not _has_graphs(job) or _is_trained_by_a_library(job):
        return
    sizes: dict[ast.stmt, int] = {}
    for allocation in filter(_may_be_saved_for_backward, job.allocations):
        # The innermost statement is often in a forward method, which training uses too.
        region = next((statement for statement in _outward(job, allocation) if _needs_no_gradients(job, statement)), None)
        if region is not None:
            sizes[region] = sizes.get(region, 0) + allocation.live.bytes
    if not job.is_material(sum(sizes.values())):
        return
    large = [region for region, size in sizes.items() if size >= max(sizes.values()) / 20]
    widened = list(dict.fromkeys(_widest(job, region) for region in large))
    regions = [region for region in widened if not any(other in tree.ancestors(region) for other in widened)]
    edits: list[Edit] = []
    for region in regions:
        torch, imports = source.torch_in(region)
        edits += imports
        if isinstance(region, tree.FUNCTIONS):
            edits.append(source.decorate(region, f"{torch}.no_grad()"))
        else:
            edits += source.under([region], f"with {torch}.no_grad():")
    names = listed(getattr(region, "name", source.place(region)) for region in regions)
    text = f"Run {names} under torch.no_grad(): it keeps its activations for a backward pass that never comes."
    yield Cure(text, "no_grad", SAME, edits, removes_cause=True, keeps_backward=True)


def _has_graphs(job: Job) -> bool:
    has_kept_graph = any(holder.kind in ("graph", "sum") for holder in job.facts.holders)
    has_named_graph = any(variable.has_graph() for scope in job.facts.scopes for variable in scope.variables)
    # A library's loop turns gradients off for the model's call alone.
    is_in_model = any(frame.function == "_call_impl" for frame in job.facts.stack)
    is_recording = job.facts.gradients_on and is_in_model and not job.facts.model_frozen
    return is_recording or has_kept_graph or has_named_graph or job.facts.phase == "backward"


def _may_be_saved_for_backward(allocation: Allocation) -> bool:
    is_decorated = any(frame.function == "decorate_context" for frame in allocation.live.stack)
    is_off = is_decorated or any(map(flow.is_without_gradients, allocation.statements))
    return allocation.live.phase in MODEL_PHASES and not is_off


def _outward(job: Job, allocation: Allocation) -> Iterator[ast.stmt]:
    """Stops at a function that trains. Its callers do too, even if the source does not show that they call it."""
    stack = allocation.live.stack
    outermost_call = max((depth for depth, frame in enumerate(stack) if frame.function == "_call_impl"), default=0)
    in_model = {job.statement_at(frame.file, frame.line) for frame in stack[:outermost_call]}
    for statement in allocation.statements:
        # A model's own lines serve every caller, so they are left alone.
        if statement not in in_model:
            yield statement
        if flow.trains(job.project, tree.scope_of(statement)):
            return


def _is_trained_by_a_library(job: Job) -> bool:
    is_training = any(network.running and network.trained and network.training for network in job.facts.networks)
    return is_training and not job.project.calls_to(*flow.BACKWARD)


def _needs_no_gradients(job: Job, region: ast.stmt) -> bool:
    suspends = tree.contains(region, ast.Yield, ast.Await)
    if suspends and not isinstance(region, ast.FunctionDef) or flow.trains(job.project, region) or job.ran_backward(region):
        return False
    worked_out = [node for node in tree.find(region, ast.expr) if isinstance(tree.parent(node), ast.stmt) or tree.called(node)]
    # A function can also hand its results on by storing them, and a model's hooks run with no call in sight.
    functions = [*job.project.reachable([region])[1:], *_hooks(job)]
    stored = [found.value for found in tree.find(functions, ast.stmt) if isinstance(found, _STORES) and _outlasts_call(found)]
    return not flow.feeds_backward(job.project, [*worked_out, *stored, *tree.calls(functions, "append", "extend")])


def _hooks(job: Job) -> list[ast.AST]:
    if not job.project.calls_to("register_forward_hook", "register_forward_pre_hook"):
        return []
    uncalled = [function for function in job.project.functions if not job.project.callers(function)]
    own = [function for function in uncalled if function.name != "forward" and len(tree.parameters(function)) > 1]
    return [*own, *tree.find(job.project.calls_to("register_forward_hook"), ast.Lambda)]


def _outlasts_call(statement: ast.stmt) -> bool:
    is_shared = tree.contains(tree.scope_of(statement), ast.Global, ast.Nonlocal)
    return is_shared or any(isinstance(target, (ast.Attribute, ast.Subscript)) for target in tree.targets(statement))


def _widest(job: Job, statement: ast.stmt) -> ast.stmt:
    """A whole function or loop reads better than one statement, if nothing in it needs gradients."""
    function = tree.function_of(statement)
    callees = [found for call in tree.find(statement, ast.Call) for found in job.project.callees(call)]
    wider: list[ast.stmt] = [found for found in callees if job.bytes_under(found) >= job.bytes_under(statement) / 2]
    wider += [function] if function and function.name != "main" else []
    wider += tree.loops_around(statement)[:1]
    return next((region for region in wider if _needs_no_gradients(job, region)), statement)


def freeze(job: Job) -> Iterator[Cure]:
    """Unlike no_grad, this lets gradients pass through the frozen part to whatever feeds it."""
    if any(node.attr == "grad" and not tree.called(tree.parent(node)) for node in tree.find(job.project.modules, ast.Attribute)):
        return  # the job may apply gradients by hand
    edits, names, results = [], [], SAME
    for network in job.facts.networks:
        paths = [path for path in network.untrained if _is_costly(job, network, path) and not _may_be_trained(job, network, path)]
        if paths:
            edits.append(job.once_built(network, *(f"{{network}}{path}.requires_grad_(False)" for path in paths)))
            names += [network.name + path for path in paths]
            results = CHANGED if _is_clipped(job, network) else results
    if edits:
        text = f"Freeze {listed(names)}: no optimizer has those weights, yet activations are kept for their gradients."
        yield Cure(text, "no_grad", results, edits, removes_cause=results == SAME)


def _is_clipped(job: Job, network: Network) -> bool:
    """The norm of a whole network's gradients counts the unused ones too."""
    clipped = [tree.receiver(call) for call in tree.calls(job.project.calls_to("clip_grad_norm_"), "parameters")]
    return network.trained and any("." not in tree.dotted(owner).replace("self.", "") for owner in clipped)


def _is_costly(job: Job, network: Network, path: str) -> bool:
    name = re.findall(r"[A-Za-z_]\w*", network.name + path)[-1]
    mentions = [tree.statement_of(node) for node in tree.references(job.project.modules) if tree.last_name(node) == name]
    saved = [found.live.bytes for found in job.allocations_under(*mentions) if _may_be_saved_for_backward(found)]
    return job.is_material(sum(saved)) or network.running and job.facts.gradients_on


def _may_be_trained(job: Job, network: Network, path: str) -> bool:
    """An optimizer that is made later, for a second stage, was not there to be seen."""
    names = re.findall(r"[A-Za-z_]\w*", network.name + path)
    for call in job.project.calls_to("parameters", "named_parameters"):
        is_loop = isinstance(tree.parent(call), (ast.For, ast.comprehension))
        if tree.last_name(tree.receiver(call)) in names and not is_loop and tree.called(tree.parent(call)) not in _ONLY_READS:
            return True
    return False
