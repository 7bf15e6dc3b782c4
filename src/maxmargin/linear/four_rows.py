"""Products of four dense rows at once with the weights of several outputs.

Each weight is then loaded once for four multiplications, and the arithmetic sets the pace.
Arguments are as in `_core.outputs`, and `rows` is a tuple of four numbers.
"""

from typing import Any

from maxmargin._core.jit import generic, types
from maxmargin._core.simd import SHORT, load_short, store, value


def _applies(X: Any, W: Any) -> bool:
    return bool(isinstance(X, types.Array) and W.ndim > 1)


@generic
def by_fours(X: Any, W: Any, count: Any) -> Any:
    """How many of `count` rows the functions below can take."""
    return (lambda X, W, count: count - count % 4) if _applies(X, W) else lambda X, W, count: 0


@generic
def score_four(X: Any, rows: Any, bias: Any, W: Any, out: Any, first: Any) -> Any:
    """``out[first : first + 4] = x @ W``."""

    def dense(X, rows, bias, W, out, first):  # type: ignore[no-untyped-def]
        for at in range(0, W.shape[1], SHORT):
            a = b = c = d = load_short(W, (len(W) - 1, at)) * bias
            for k in range(X.shape[1]):
                w = load_short(W, (k, at))
                a, b = a + w * value(X, (rows[0], k)), b + w * value(X, (rows[1], k))
                c, d = c + w * value(X, (rows[2], k)), d + w * value(X, (rows[3], k))
            store(out, (first, at), a)
            store(out, (first + 1, at), b)
            store(out, (first + 2, at), c)
            store(out, (first + 3, at), d)

    return dense if _applies(X, W) else lambda X, rows, bias, W, out, first: None


@generic
def add_four(X: Any, rows: Any, bias: Any, factors: Any, places: Any, W: Any) -> Any:
    """``W += x.T @ factors[places]``."""

    def dense(X, rows, bias, factors, places, W):  # type: ignore[no-untyped-def]
        for at in range(0, W.shape[1], SHORT):
            a, b = load_short(factors, (places[0], at)), load_short(factors, (places[1], at))
            c, d = load_short(factors, (places[2], at)), load_short(factors, (places[3], at))
            for k in range(X.shape[1]):
                w = load_short(W, (k, at)) + a * value(X, (rows[0], k)) + b * value(X, (rows[1], k))
                store(W, (k, at), w + c * value(X, (rows[2], k)) + d * value(X, (rows[3], k)))
            store(W, (len(W) - 1, at), load_short(W, (len(W) - 1, at)) + (a + b + c + d) * bias)

    return dense if _applies(X, W) else lambda X, rows, bias, factors, places, W: None
