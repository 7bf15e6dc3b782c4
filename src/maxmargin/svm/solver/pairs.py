"""Many small pairs of classes in one call. Python would take longer than their solves.

Each is solved by SMO, with `solve_block` on the pair's whole float64 matrix, until the
certificate meets `tol`.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import helper, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, as_matrix, padded, width
from maxmargin.svm.problem import Dual, certificate_parts
from maxmargin.svm.solver.smo import Workspace, solve_block, workspace
from maxmargin.svm.solver.stopping import is_resolved, small_unit

_STEPS_PER_VARIABLE = 40
_ROUNDS = 8


class Classes(NamedTuple):
    """Class k has the places ``edges[k]:edges[k + 1]``."""

    edges: Indices
    cost: Floats
    squares: Floats
    """Each class's own kernel matrix, flattened, one after another."""
    corners: Indices
    """Where each begins."""


class Request(NamedTuple):
    nu: float
    """0 for a C machine."""
    tol: float
    folds: int
    """Of a cross-validation, or 0."""
    fold_tol: float
    error: float
    """A bound on that of a kernel value."""


class Answers(NamedTuple):
    places: Indices
    coefficients: Floats
    """With `places`: the support vectors of all pairs, one pair after another."""
    figures: Floats
    """For each pair: where its support vectors end; its threshold, objective and gap; and its
    steps, or -1 if it needs the general solver."""
    held_out: Floats
    """For all rows of each pair in turn: the decision value without the row's fold."""


class _Pair(NamedTuple):
    """A problem, and the room to solve it in."""

    dual: Dual
    K: Floats
    work: Workspace
    cost: Floats
    Kc: Floats
    counting: Indices
    extremes: Floats


def solve_pairs(
    classes: Classes,
    request: Request,
    first: int,
    others: range,
    across: Floats,
    column: int,
    folds: Indices,
) -> Answers:
    """Class `first` against each of the `others`. From `column` on, `across` is K between them.

    `folds` is laid out as `Answers.held_out`.
    """
    sizes = np.diff(classes.edges[others.start : others.stop + 1])
    sizes += classes.edges[first + 1] - classes.edges[first]
    most, total = int(sizes.max()), int(sizes.sum())
    figures = np.empty((len(others), 5))
    out = Answers(np.empty(total, np.int64), np.empty(total), figures, np.empty(len(folds)))
    room = _Pair(
        Dual(*np.empty((4, most, 1)), np.zeros((most, 1), np.int8)),  # type: ignore[call-arg]
        aligned((most, padded(most)), np.float64),
        workspace(most, np.float64),
        np.empty(most), np.empty(most), np.arange(most), np.empty((2, 2)),
    )  # fmt: skip
    _solve_pairs(classes, request, first, others.start, across, column, folds, room, out)
    end = int(figures[-1, 0])
    return out._replace(places=out.places[:end], coefficients=out.coefficients[:end].copy())


@helper
def _cut(room: _Pair, n: int) -> _Pair:
    linear, lower, upper, beta, group = room.dual
    columns = n + -n % width(room.K)
    return _Pair(
        Dual(linear[:n], lower[:n], upper[:n], beta[:n], group[:n]),
        as_matrix(room.K[0], n, columns), room.work,
        room.cost[:n], room.Kc[:n], room.counting[:n], room.extremes,
    )  # fmt: skip


@helper
def _assemble(classes: Classes, i: int, j: int, across: Floats, column: int, K: Floats) -> None:
    left, right = classes.edges[i + 1] - classes.edges[i], classes.edges[j + 1] - classes.edges[j]
    for r in range(left):
        _copy(classes.squares[classes.corners[i] + r * left :], left, K[r])
        _copy(across[r, column:], right, K[r, left:])
    for r in range(right):
        line = K[left + r]
        for c in range(left):
            line[c] = across[c, np.uint64(column + r)]
        _copy(classes.squares[classes.corners[j] + r * right :], right, line[left:])
    for line in K:
        for c in range(len(K), len(line)):
            line[c] = 0


@helper
def _copy(source: Floats, count: int, target: Floats) -> None:
    for k in range(count):
        target[k] = source[k]


@helper
def _multiply(K: Floats, beta: Floats, out: Floats) -> None:
    for c in range(len(out)):
        out[c] = 0
    for r in range(len(K)):
        line, factor = K[r], beta[r, 0]
        for c in range(len(out) if factor else 0):
            out[c] += factor * line[c]


@helper
def _state(dual: Dual, left: int, cost: Floats, nu: float) -> None:
    """As `classification` and `nu_classification` of `svm.problem` state it."""
    total = 0.0
    for r in range(len(cost)):
        total += nu * cost[r] / 2
    needed, rounding = total, 1e-14 * total
    for r in range(len(cost)):
        sign, needed = 1.0 if r < left else -1.0, total if r == left else needed
        start = 0.0 if needed <= rounding else cost[r] if needed >= cost[r] - rounding else needed
        needed -= start
        dual.linear[r, 0], dual.beta[r, 0] = 0.0 if nu else -sign, sign * start
        dual.lower[r, 0], dual.upper[r, 0] = (sign - 1) / 2 * cost[r], (sign + 1) / 2 * cost[r]
        dual.group[r, 0] = nu > 0 and r >= left


@helper
def _optimise(
    pair: _Pair, is_nu: bool, tol: float, gap_tol: float, error: float
) -> tuple[float, ...]:
    """The margin, which divides the solution; the threshold, objective and gap; the steps or -1."""
    dual, K, work, _, Kc, counting, extremes = pair
    aim, steps, limit = tol, 0, _STEPS_PER_VARIABLE * max(len(K), 128)
    for turn in range(_ROUNDS + 1):
        _multiply(K, dual.beta, Kc)
        first, second, violation, quadratic, linear, gap = certificate_parts(
            dual, Kc, np.nan, extremes
        )
        margin = (first - second) / 2 if is_nu and (turn or violation <= aim) else 1.0
        # A margin within the violation is not yet known.
        aim = min(aim, tol * small_unit(margin) if margin > is_nu * violation else violation / 100)
        total = 0.0
        for r in range(len(K)):
            total += abs(dual.beta[r, 0])
        if not is_resolved(aim, error, total):
            break
        if violation <= aim:
            wanted = gap_tol * abs(quadratic + linear)
            if not gap > wanted:
                threshold = (first + second) / 2 / margin if is_nu else first
                return margin, threshold, gap - quadratic - linear, gap, float(steps)
            aim = violation * max(0.5 * wanted / gap, 1e-3)
        if turn == _ROUNDS or steps >= limit or not violation > 0:
            break
        steps += solve_block(
            dual, Kc, counting, K, extremes, 1 + is_nu, violation, 0.9 * aim,
            limit, work,
        )[0]  # fmt: skip
    return 1.0, 0.0, 0.0, 0.0, -1.0


@helper
def _cross_validate(pair: _Pair, request: Request, left: int, folds: Indices, out: Floats) -> bool:
    """Whether every fold was solved. Its rows stay in the problem, with a cost of 0."""
    cost, kept = pair.cost, pair.work.changes[: len(pair.cost)]
    is_nu: Any = np.bool_(False)  # A literal would compile `_optimise` once more.
    for fold in range(request.folds):
        positives = negatives = 0
        for r in range(len(cost)):
            kept[r] = cost[r] * (folds[r] != fold)
            positives += folds[r] != fold and r < left
            negatives += folds[r] != fold and r >= left
        _state(pair.dual, left, kept, 0.0)
        _, threshold, _, _, steps = _optimise(pair, is_nu, request.fold_tol, np.inf, request.error)
        if steps < 0:
            return False
        for r in range(len(cost)):
            if folds[r] == fold and positives and negatives:
                out[r] = pair.Kc[r] - threshold
            elif folds[r] == fold:
                out[r] = 1.0 if positives else -1.0
    return True


@jit
def _solve_pairs(
    classes: Classes,
    request: Request,
    i: int,
    start: int,
    across: Floats,
    column: int,
    folds: Indices,
    room: _Pair,
    out: Answers,
) -> None:
    edges, left = classes.edges, classes.edges[i + 1] - classes.edges[i]
    end = at = 0
    for j in range(start, start + len(out.figures)):
        n, figures = left + edges[j + 1] - edges[j], out.figures[j - start]
        pair = _cut(room, n)
        _copy(classes.cost[edges[i] :], left, pair.cost)
        _copy(classes.cost[edges[j] :], n - left, pair.cost[left:])
        _assemble(classes, i, j, across, column + edges[j] - edges[start], pair.K)
        _state(pair.dual, left, pair.cost, request.nu)
        found = _optimise(pair, request.nu > 0, request.tol, request.tol, request.error)
        margin, figures[1], figures[2], figures[3], figures[4] = found
        for r in range(n):
            out.places[end] = edges[i] + r if r < left else edges[j] + r - left
            out.coefficients[end] = pair.dual.beta[r, 0] / margin
            end += pair.dual.beta[r, 0] != 0
            pair.cost[r] /= margin  # that of the C machine with the same solution
        if figures[4] >= 0 and not _cross_validate(
            pair, request, left, folds[at:], out.held_out[at:]
        ):
            figures[4] = -1
        figures[0], at = end, at + n
