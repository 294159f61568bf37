"""Follows a value through the job's code. Where it cannot tell, it takes the value to be used."""

from __future__ import annotations

import ast
import collections
import re
from typing import Iterable, Iterator

from . import tree
from .project import Project

# Calls that run a backward pass, and those of libraries that run many.
BACKWARD = ("backward", "manual_backward", "grad", "value_and_grad", "jacobian", "hessian", "vjp", "jacrev")
TRAINING = (*BACKWARD, "fit", "apply_gradients")
# No gradient passes through these.
_CUTS = ("item", "detach", "tolist", "numpy", "argmax", "argmin", "len", "int", "size", "numel", "print")
_CUT_ATTRIBUTES = ("shape", "data", "dtype", "device")
# In a large project names are shared so widely that a value seems to go everywhere. It is followed this far.
MOST_CARRIERS = 3000
UNKNOWN = ast.Pass()
_GRADIENTS_OFF = ("no_grad", "inference_mode")
_RANDOM = re.compile(r"rand(n|int|perm|om)?(_like)?$|(multinomial|normal|uniform|bernoulli|choice)_?$")


@tree.remembered
def uses(project: Project, statement: ast.stmt, name: str) -> list[ast.expr]:
    """The reads that may see what the statement gives to the name."""
    scope = tree.scope_of(statement)
    near: list[ast.expr] = [use for use in _reads_of(scope, name) if tree.scope_of(use) is not scope or _reaches(statement, use)]
    near = [use for use in near if not _is_shadowed(use, scope)]
    if "." not in name:
        return near + _uses_outside(project, statement, name)
    attribute = name.rpartition(".")[2]
    elsewhere = filter(tree.is_read, project.attributes[attribute])
    return near + [node for node in elsewhere if not tree.is_within(node, scope) or tree.dotted(node) != name]


def _uses_outside(project: Project, statement: ast.stmt, name: str) -> list[ast.expr]:
    """A function can fill a list that it was given, or a variable of its file or of a function round it."""
    function = tree.function_of(statement)
    if function is None:
        return []
    is_shared = any(
        name in found.names for found in tree.find(function, ast.stmt) if isinstance(found, (ast.Global, ast.Nonlocal))
    )
    if name in tree.writes(function) and not is_shared:
        return []
    if name not in tree.parameters(function):
        return [use for use in _reads_of(tree.module_of(function), name) if not tree.is_within(use, function)]
    given = (tree.passed(call, function, name) for call in project.callers(function))
    return [use for node in given if node for use in _reads_of(tree.module_of(node), tree.dotted(base_of(node)))]


def _reads_of(scope: ast.AST, name: str) -> list[ast.Name | ast.Attribute]:
    return list(filter(tree.is_read, tree.by_name(scope).get(name, [])))


@tree.remembered
def _is_shadowed(use: ast.expr, scope: ast.AST) -> bool:
    function, name = tree.function_of(use), tree.dotted(use)
    if function is None or function is scope:
        return False
    is_shared = any(name in declared.names for declared in tree.find(function, ast.Global))
    return not is_shared and (name in tree.parameters(function) or name in tree.writes(function))


def _reaches(statement: ast.stmt, use: ast.expr) -> bool:
    overwrite = last_overwrite(use)
    if overwrite is statement:
        return True
    shared_loops = [loop for loop in tree.loops_around(use) if tree.is_within(statement, loop)]
    if overwrite is None:
        return tree.end(statement) <= tree.start(use) or bool(shared_loops)
    lies_between = tree.start(overwrite) < tree.start(statement) and tree.end(statement) <= tree.start(use)
    return lies_between or any(not tree.is_within(overwrite, loop) for loop in shared_loops)


@tree.remembered
def last_overwrite(use: ast.expr) -> ast.stmt | None:
    """The nearest statement that is sure to have set the name before this use."""
    name = tree.dotted(use)
    for above in tree.ancestors(use):
        if isinstance(above, tree.FUNCTIONS):
            break
        if isinstance(above, ast.For) and name in tree.writes(above.target) and not tree.is_within(use, above.iter):
            return above
        if isinstance(above, ast.stmt):
            block = tree.block_of(above)
            earlier = [found for statement in block[: block.index(above)] for found in _overwrites(statement, name)]
            if earlier:
                return earlier[-1]
    return None


@tree.remembered
def _overwrites(statement: ast.stmt, name: str) -> list[ast.stmt]:
    if isinstance(statement, ast.With):
        return [found for inner in statement.body for found in _overwrites(inner, name)]
    return [statement] if isinstance(statement, ast.Assign) and name in tree.writes(statement.targets) else []


def is_set_within(statements: list[ast.stmt], use: ast.expr) -> bool:
    """Holds if every way from the start of the statements to a use among them sets its name."""
    name = tree.dotted(use)
    known_true: list[str] = []
    for above in tree.ancestors(use):
        if not tree.holding(statements, above):
            break
        if not isinstance(above, ast.stmt):
            continue
        if tree.holding(getattr(above, "body", []), use):
            if name in tree.writes(_bound_by(above)):
                return True
            known_true += [ast.dump(above.test)] if isinstance(above, ast.If) else []
        block = statements if above in statements else tree.block_of(above)
        if _surely_sets(block[: block.index(above)], name, known_true):
            return True
    return False


def _bound_by(statement: ast.stmt) -> list[ast.AST]:
    """The targets that a for or a with sets for its body."""
    if isinstance(statement, ast.With):
        return [*statement.items]
    return [statement.target] if isinstance(statement, ast.For) else []


def _surely_sets(block: list[ast.stmt], name: str, known_true: list[str]) -> bool:
    """known_true has the conditions that held on the way to the use. They are taken to have held here too."""

    def sets(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.With):
            ways = [statement.body]
        elif isinstance(statement, ast.If):
            ways = [statement.body] if ast.dump(statement.test) in known_true else [statement.body, statement.orelse]
        else:
            return isinstance(statement, ast.Raise) or name in tree.writes(tree.targets(statement))
        return all(_surely_sets(way, name, known_true) for way in ways)

    return any(map(sets, block))


def base_of(target: ast.expr) -> ast.expr:
    """Gives log for log["loss"][0] and for log.setdefault(key, [])."""
    while isinstance(target, ast.Subscript) or tree.called(target) in ("setdefault", "get"):
        inner = target.value if isinstance(target, ast.Subscript) else tree.receiver(target)  # type: ignore[arg-type]
        if inner is None:
            break
        target = inner
    return target


def carriers(project: Project, sources: Iterable[ast.expr]) -> Iterator[ast.AST]:
    """Every node that a gradient could pass on its way back to the sources. UNKNOWN is among them if it may pass others."""
    waiting: collections.deque[ast.AST] = collections.deque(sources)
    seen = set(waiting)
    while waiting:
        if len(seen) > MOST_CARRIERS:
            yield UNKNOWN
            return
        node = waiting.popleft()
        yield node
        following = [step for step in _next_steps(project, node) if step not in seen]
        seen.update(following)
        waiting += following


def _next_steps(project: Project, node: ast.AST) -> Iterator[ast.AST]:
    above = tree.parent(node)
    if above is None or _cuts(above):
        return
    if isinstance(above, ast.Call) and node is not above.func:
        yield from _into_callees(project, above, node.value if isinstance(node, ast.keyword) else node)
    if isinstance(above, ast.Lambda) and isinstance(node, ast.Call) and tree.receiver(node):
        yield UNKNOWN  # it stores its argument, and nothing says who calls it
    if isinstance(above, (ast.Return, ast.Yield, ast.YieldFrom)):
        function = tree.function_of(above)
        callers: list[ast.AST] = [*project.callers(function)] if function else []
        yield from callers or [UNKNOWN]
    elif not isinstance(above, ast.stmt):
        yield above
    elif not is_without_gradients(above):
        for name in filled_by(above):
            yield from uses(project, above, name)


def _cuts(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return tree.called(node) in _CUTS or tree.dotted(node.func) == "float"
    return isinstance(node, (ast.Compare, ast.JoinedStr)) or isinstance(node, ast.Attribute) and node.attr in _CUT_ATTRIBUTES


def _into_callees(project: Project, call: ast.Call, given: ast.AST) -> Iterator[ast.AST]:
    for function in project.callees(call):
        for name in tree.parameters(function):
            if tree.passed(call, function, name) is given:
                yield from _reads_of(function, name)


def filled_by(statement: ast.stmt) -> set[str]:
    """The variables that a statement sets or adds to."""
    if isinstance(statement, ast.For):
        return tree.writes(statement.target)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        is_given_any = bool(statement.value.args or statement.value.keywords)
        filled = [found for found in [tree.receiver(statement.value)] if found is not None and is_given_any]
    else:
        filled = tree.targets(statement)
    return (tree.writes(filled) | {tree.dotted(base_of(target)) for target in filled}) - {"", "self", "torch"}


def feeds_backward(project: Project, sources: Iterable[ast.expr]) -> bool:
    return any(node is UNKNOWN or tree.called(node) in TRAINING for node in carriers(project, sources))


@tree.remembered
def trains(project: Project, root: ast.AST) -> bool:
    """Says whether a backward pass may run within it."""
    return any(map(is_training_call, tree.find(project.reachable([root]), ast.Call)))


def is_training_call(call: ast.Call) -> bool:
    # model.train() sets a mode, and trainer.train() trains.
    is_trainers = tree.called(call) == "train" and "trainer" in tree.dotted(tree.receiver(call)).lower()
    return is_trainers or tree.called(call) in TRAINING


def is_without_gradients(node: ast.AST) -> bool:
    for above in (node, *tree.ancestors(node)):
        managers = [item.context_expr for item in above.items] if isinstance(above, ast.With) else []
        for manager in (*managers, *getattr(above, "decorator_list", [])):
            if (tree.called(manager) or tree.last_name(manager)) in _GRADIENTS_OFF:
                return True
    return False


def draws_at_random(project: Project, root: ast.AST) -> bool:
    calls = tree.find(project.reachable([root]), ast.Call)
    return any(_RANDOM.match(tree.called(call)) or tree.literal(tree.argument(call, "do_sample")) is True for call in calls)


def carries_state(project: Project, loop: tree.Loop, total: str = "") -> bool:
    """Says that its rounds share one graph, as a recurrent network's do. A running total does not count."""
    for statement in (inner for inner in tree.find(loop, ast.Assign) if tree.loops_around(inner)[:1] == [loop]):
        for name in tree.writes(statement.targets) - {total}:
            found = uses(project, statement, name)
            next_round = [use for use in found if tree.is_within(use, loop) and tree.start(use) < tree.end(statement)]
            if feeds_backward(project, next_round):
                return True
    return False
