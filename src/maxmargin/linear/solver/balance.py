"""Shortening pulls until they cancel, as the dual of a free intercept demands."""

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.losses.interface import Loss

_ROUNDING = 1e-15


def balanced(loss: Loss, cost: Floats, alpha: Floats) -> Floats:
    """Allowed pulls near these, with Σ cost · α = 0: the same array if it already has that."""
    if alpha.ndim == 1:
        excess, size = float(cost @ alpha), float(cost @ np.abs(alpha))
        if abs(excess) <= _ROUNDING * size:
            return alpha
        share = (size - abs(excess)) / (size + abs(excess))
        return np.where((alpha > 0) == (excess > 0), alpha * share, alpha)

    # What the rows of class y take from class k is a flow from y to k. It must be a circulation.
    classes, own = loss.outputs, loss.targets
    flows = np.zeros((classes, classes))
    _add_flows(own, cost, alpha, flows)
    kept, shares = flows.copy(), np.zeros((classes, alpha.shape[1]))
    excess = flows.sum(axis=1) - flows.sum(axis=0)
    _drain(kept, excess, np.empty(classes), np.empty(classes, np.int64), np.empty(classes, bool))
    np.divide(kept, flows, out=shares[:, :classes], where=flows > 0)
    shorter = alpha * shares[own]
    shorter[np.arange(len(own)), own] = -shorter.sum(axis=1)
    return np.asarray(shorter)


@jit
def _add_flows(own: Indices, cost: Floats, alpha: Floats, flows: Floats) -> None:
    for i in range(len(own)):
        for k in range(len(flows)):
            flows[own[i], k] -= cost[i] * alpha[i, k] if k != own[i] else 0.0


@jit
def _drain(flows: Floats, excess: Floats, widths: Floats, before: Indices, seen: Floats) -> None:
    """Remove flow along the widest paths from the classes that send too much to those in want."""
    classes = len(excess)
    for source in range(classes):
        while excess[source] > 0:
            for k in range(classes):
                widths[k], seen[k] = 0.0, False
            node, widths[source] = source, excess[source]
            while node >= 0 and excess[node] >= 0:
                seen[node], best = True, -1
                for k in range(classes):
                    width = min(widths[node], flows[node, k])
                    if not seen[k] and width > widths[k]:
                        widths[k], before[k] = width, node
                    if not seen[k] and widths[k] > 0:
                        tied = best >= 0 and widths[k] == widths[best] and excess[k] < excess[best]
                        best = k if best < 0 or widths[k] > widths[best] or tied else best
                node = best
            if node < 0:  # Only rounding errors are left.
                break
            amount = min(widths[node], -excess[node])
            excess[source] -= amount
            excess[node] += amount
            while node != source:
                flows[before[node], node] -= amount
                node = before[node]
