"""Many small pairs of classes in one call. Python would take longer than their solves.

Each is `solve_block` on the pair's whole float64 matrix, until the certificate meets `tol`.
"""

from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import helper, jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, as_matrix, padded, width
from maxmargin.solvers.dual import Dual, certificate_parts
from maxmargin.solvers.smo import WORKSPACE_ROWS, solve_block
from maxmargin.solvers.stopping import small_unit

_STEPS_PER_VARIABLE = 4
_ROUNDS = 6
_LEAST_MARGIN = 1e-3  # of a ν machine; below it, rounding may matter


class Classes(NamedTuple):
    """Class k has the places ``edges[k]:edges[k + 1]``."""

    edges: Indices
    cost: Floats
    squares: Floats
    """Each class's own kernel matrix, flattened, one after another."""
    corners: Indices
    """Where each begins."""
    nu: float
    """0 for a C machine."""


class Answers(NamedTuple):
    places: Indices
    coefficients: Floats
    """With `places`: the support vectors of all pairs, one pair after another."""
    figures: Floats
    """For each pair: where its support vectors end; its threshold, objective and gap; and its
    steps, or -1 if it needs the general solver."""


def solve_pairs(
    classes: Classes, first: int, others: range, across: Floats, column: int, tol: float
) -> Answers:
    """Class `first` against each of the `others`. From `column` on, `across` is K between them."""
    sizes = np.diff(classes.edges[others.start : others.stop + 1])
    sizes += classes.edges[first + 1] - classes.edges[first]
    most, total = int(sizes.max()), int(sizes.sum())
    out = Answers(np.empty(total, np.int64), np.empty(total), np.empty((len(others), 5)))
    room = Dual(*np.empty((4, most, 1)), np.zeros((most, 1), np.int8))  # type: ignore[call-arg]
    memory = aligned(((most + WORKSPACE_ROWS) * padded(most),), np.float64)
    _solve_pairs(
        classes, first, others.start, across, column, tol,
        room, memory, np.empty((2, most)), np.arange(most), np.empty((2, 2)), out,
    )  # fmt: skip
    end = int(out.figures[-1, 0])
    return Answers(out.places[:end], out.coefficients[:end].copy(), out.figures)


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
def _state(classes: Classes, i: int, j: int, dual: Dual, places: Indices) -> None:
    """As `classification` and `nu_classification` of `training.reductions` state it."""
    edges, left, total = classes.edges, classes.edges[i + 1] - classes.edges[i], 0.0
    for r in range(len(dual.beta)):
        places[r] = edges[i] + r if r < left else edges[j] + r - left
        total += classes.nu * classes.cost[places[r]] / 2
    needed, dust = total, 1e-14 * total
    for r in range(len(dual.beta)):
        sign, cost = 1.0 if r < left else -1.0, classes.cost[places[r]]
        needed = total if r == left else needed
        start = 0.0 if needed <= dust else cost if needed >= cost - dust else needed
        needed -= start
        dual.linear[r, 0], dual.beta[r, 0] = 0.0 if total else -sign, sign * start
        dual.lower[r, 0], dual.upper[r, 0] = (sign - 1) / 2 * cost, (sign + 1) / 2 * cost
        dual.group[r, 0] = total > 0 and r >= left


@jit
def _solve_pairs(
    classes: Classes,
    i: int,
    start: int,
    across: Floats,
    column: int,
    tol: float,
    room: Dual,
    memory: Floats,
    vectors: Floats,
    counting: Indices,
    extremes: Floats,
    out: Answers,
) -> None:
    edges, left, end = classes.edges, classes.edges[i + 1] - classes.edges[i], 0
    is_nu = classes.nu > 0
    for pair in range(len(out.figures)):
        j = start + pair
        n = left + edges[j + 1] - edges[j]
        columns = n + -n % width(memory)
        K = as_matrix(memory, n, columns)
        work = as_matrix(memory[n * columns :], WORKSPACE_ROWS, columns)
        _assemble(classes, i, j, across, column + edges[j] - edges[start], K)
        dual = Dual(room.linear[:n], room.lower[:n], room.upper[:n], room.beta[:n], room.group[:n])
        _state(classes, i, j, dual, out.places[end:])

        outputs, changes, figures = vectors[0, :n], vectors[1, :n], out.figures[pair]
        aim, steps, limit, figures[4] = tol, 0, _STEPS_PER_VARIABLE * max(n, 128), -1
        margin = 1.0
        for turn in range(_ROUNDS + 1):
            _multiply(K, dual.beta, outputs)
            first, second, violation, quadratic, linear, gap = certificate_parts(
                dual, outputs, np.nan, extremes
            )
            margin = (first - second) / 2 if is_nu and (turn or violation <= aim) else 1.0
            if not margin > max(_LEAST_MARGIN, is_nu * aim):
                break
            aim = min(aim, tol * small_unit(margin))
            if violation <= aim:
                wanted = tol * abs(quadratic + linear)
                if gap <= wanted:
                    figures[1] = (first + second) / 2 / margin if is_nu else first
                    figures[2], figures[3], figures[4] = gap - quadratic - linear, gap, steps
                    break
                aim = violation * max(0.5 * wanted / gap, 1e-3)
            if turn == _ROUNDS or steps >= limit or not violation > 0:
                break
            steps += solve_block(
                dual, outputs, counting[:n], K, extremes, 1 + is_nu, violation, 0.9 * aim,
                limit, work, changes,
            )[0]  # fmt: skip
        own = end
        for r in range(n):
            out.places[end] = out.places[own + r]
            out.coefficients[end] = dual.beta[r, 0] / max(margin, _LEAST_MARGIN)
            end += dual.beta[r, 0] != 0
        figures[0] = end
