"""Chooses how to evaluate a kernel on one data set, by estimated cost and rounding error."""

import math
from functools import cached_property
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import RemoteRows
from maxmargin._core.errors import InputError
from maxmargin._core.rows import (
    Floats,
    Indices,
    Matrix,
    as_sparse,
    count,
    shape_of,
    stored_bytes,
    take,
)
from maxmargin.kernels.binary import MOST_FEATURES, BinaryTiles, levels_of
from maxmargin.kernels.blas import BlasTiles
from maxmargin.kernels.functions import Formula, Kernel
from maxmargin.kernels.given import CallbackTiles, LookupTiles, call, probe
from maxmargin.kernels.panels import PanelTiles, SparsePanelTiles
from maxmargin.kernels.sparse import InvertedTiles, MergedTiles
from maxmargin.kernels.tiles import Points, Tiles

PANEL_FEATURES = 1024
"""Above this width a panel overflows the second-level cache, and BLAS is faster."""
_SPARSE_BELOW = 0.3  # the density under which skipping zeros pays
_CROWDED = 0.05  # the density from which an inverted index is slow
_SPARSE_PANEL_FEATURES = 4096  # A sparse row reads only a part of a panel.
_FEW_NONZEROS = 32  # in a row, for which a panel of floats is as quick as one of bytes
_DENSE_ALLOWANCE = 48 * 2**20  # bytes by which a dense float32 copy may outgrow sparse data
_EXPANSION_LIMIT = 1e5  # the largest γ|x|² at which float64 still gives RBF values to 1e-10


class KernelPlan:
    """A kernel on the rows of X: `exact` tiles in float64, and `fast` ones where float32 will do.

    With `centred`, a linear kernel on offset data is taken about the mean row. That changes only
    the intercept of a machine whose coefficients sum to zero.
    """

    remote: RemoteRows | None = None
    """A backend's stand-in for a plan has its rows here, and a method `gram`."""
    is_local = False
    """Whether most kernel values are negligible: see `kernels.locality`."""
    typical_value = 1.0
    """The root mean square of the kernel's values over their bound, if it is known to be small."""

    def __init__(self, kernel: Kernel, X: Matrix, *, centred: bool = False) -> None:
        self.kernel = kernel
        self.shape, self.size = shape_of(X), 0 if kernel.is_given else X.size
        """Of X. The size counts its stored values."""
        self._layout: Any
        if kernel.is_given:
            self.points, self._layout, self._terms = Points(X, kernel, None, True), None, 0.0
        else:
            self._choose_layout(X, kernel.is_euclidean or (centred and kernel.is_linear))
        self._radius = math.sqrt(self.points.norms.max(initial=0))
        self.errors = self.rounding(self.points)
        if kernel.is_precomputed:
            self.errors *= np.abs(X.diagonal()).max()

    def _choose_layout(self, X: Matrix, may_centre: bool) -> None:
        """Take the cheapest layout whose sums are accurate."""
        kernel, (n, features) = self.kernel, X.shape
        self._terms = _nonzeros_in_a_row(X)
        thin = self._terms < _SPARSE_BELOW * features
        fits_dense = not thin or 4 * n * features <= stored_bytes(X) + _DENSE_ALLOWANCE
        is_product = type(kernel.formula()) is Formula
        narrow = features <= PANEL_FEATURES

        if (is_product or kernel.is_additive) and thin:  # Zeros stay zeros only about the origin.
            self.points = Points(as_sparse(X), kernel, None, True)
            self._layout = self._sparse_layout(fits_dense)
            if self._expands_well():
                return
        if is_product and fits_dense:
            self.points = Points(X, kernel, mean_row(X) if may_centre else None, True)
            if kernel.is_linear and not self._is_offset():
                self.points = Points(X, kernel, None, True)
            self._layout, self._terms = PanelTiles if narrow else BlasTiles, features
            if self._expands_well():
                return
        self.points = Points(X, kernel, None, False)
        as_dense = not sp.issparse(X) or (fits_dense and _nonzeros_in_a_row(X) > features / 100)
        self._layout = PanelTiles if as_dense else MergedTiles

    def _sparse_layout(self, fits_dense: bool) -> Any:
        X, rows, nonzeros = self.points.matrix, self.points.data, self._terms
        (n, features), is_crowded = X.shape, nonzeros > _CROWDED * X.shape[1]
        fits_bytes = (
            features <= MOST_FEATURES and n * features <= stored_bytes(X) + _DENSE_ALLOWANCE
        )
        is_worth_bytes = fits_bytes and is_crowded and nonzeros > _FEW_NONZEROS
        if is_worth_bytes and not self.kernel.is_additive and levels_of(rows) is not None:
            return BinaryTiles
        widest = _SPARSE_PANEL_FEATURES if is_crowded else PANEL_FEATURES
        return SparsePanelTiles if fits_dense and features <= widest else InvertedTiles

    def _expands_well(self) -> bool:
        reach = self.kernel.gamma * self.points.norms.max(initial=0)
        return bool(not self.kernel.is_euclidean or reach <= _EXPANSION_LIMIT)

    def _is_offset(self) -> bool:
        """Whether the rows lie far from the origin, compared with their spread."""
        centre, norms = self.points.centre, self.points.norms
        with np.errstate(over="ignore"):
            return centre is not None and bool(np.square(centre).sum() > 30 * norms.mean())

    def require_finite(self) -> None:
        if not (self.magnitude < 1e150 and np.isfinite(self.errors).all()):
            raise InputError(
                f"The dual coefficients or intercepts are not finite, as the {self.kernel.name} "
                "kernel overflows on this data. Scale the features, or lower gamma or degree."
            )

    def inspect(self) -> tuple[bool, bool]:
        """Whether the kernel is symmetric, and positive semi-definite. For given values, a no is
        certain and a yes is not."""
        samples, function = self.points.matrix, self.kernel.function
        if function is not None:
            return probe(lambda rows: call(function, *[take(samples, rows)] * 2), count(samples))
        if self.kernel.is_given:
            return probe(lambda rows: samples[np.ix_(rows, rows)], len(samples))
        return True, not self.kernel.is_indefinite

    def arrangement(self, rows: Indices) -> Indices | None:
        """The positions of these rows in the order that suits the tiles, if any does."""
        return None

    def others(self, X: Matrix) -> Points:
        """Rows of the same width, prepared for a sweep against these."""
        return Points(X, self.kernel, self.points.centre, self.points.expand)

    def rounding(self, points: Points, radius: Any = None) -> Floats:
        """For each of the points, a generous bound on the error of its kernel values, as a
        multiple of the machine epsilon of the precision in use. With a `radius`, only of its values
        with rows that are no longer than that."""
        errors = np.empty(len(points.norms))
        with np.errstate(over="ignore", invalid="ignore"):
            products = np.sqrt(points.norms) * (self._radius if radius is None else radius)
            errors[:] = self.kernel.sensitivity(points.norms, products, points.expand)
            errors *= math.sqrt(self._terms) / 2 + 2.5
        return errors

    @cached_property
    def error_factors(self) -> Floats:
        """The error of one kernel value is about the product of its two rows' factors. Under a
        polynomial kernel, that can be far less than `errors`, which allows for the longest row."""
        if self.kernel.is_given or self.kernel.is_radial:
            return np.sqrt(self.errors)
        return np.sqrt(self.rounding(self.points, np.sqrt(self.points.norms)))

    @cached_property
    def magnitude(self) -> float:
        """A bound on the kernel's values."""
        with np.errstate(over="ignore"):
            return float(self.kernel.magnitude(np.float64(self._radius) * self._radius))

    @cached_property
    def exact(self) -> Tiles:
        if self.kernel.function is not None:
            return CallbackTiles(self.points, self.kernel.function)
        return LookupTiles(self.points) if self.kernel.is_given else self._tiles(np.float64)

    @cached_property
    def fast(self) -> Tiles:
        """Float32 tiles if they are faster, in range and good to two digits; else `exact`."""
        scales = (self._radius, self.magnitude, self.kernel.gamma or 1)
        if (
            self._has_float32_layout()
            and all(1e-12 < scale < 1e12 for scale in scales)
            and self.errors.max() * np.finfo(np.float32).eps < 1e-2 * self.magnitude
        ):
            return self._tiles(np.float32)
        return self.exact

    def _has_float32_layout(self) -> bool:
        is_product = type(self.kernel.formula(self.points.expand)) is Formula
        has_panels = self._layout in (PanelTiles, SparsePanelTiles, BlasTiles, BinaryTiles)
        return has_panels and (is_product or self.kernel.is_additive)

    def _tiles(self, dtype: Any) -> Tiles:
        tiles: Tiles = self._layout(self.points, self.kernel.formula(self.points.expand), dtype)
        return tiles


def checked_plan(kernel: Kernel, X: Any, *, centred: bool = False) -> KernelPlan:
    """A plan for training, wherever the rows lie."""
    if isinstance(X, RemoteRows):
        return cast(KernelPlan, X.plan(kernel, centred=centred))
    require_square(kernel, X)
    kernel.check_domain(X)
    plan = KernelPlan(kernel, X, centred=centred)
    plan.require_finite()
    return plan


def require_square(kernel: Kernel, X: Any) -> None:
    if kernel.is_precomputed and X.shape[0] != X.shape[1]:
        raise InputError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
        )


def mean_row(X: Matrix) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            return np.asarray(np.bincount(X.indices, X.data, X.shape[1]) / max(X.shape[0], 1))
        return np.asarray(X.sum(axis=0, dtype=np.float64) / max(X.shape[0], 1))


def _nonzeros_in_a_row(X: Matrix) -> float:
    if sp.issparse(X):
        return float(X.nnz / max(X.shape[0], 1))
    if len(X) < 1000:  # Looking for zeros would cost more than it can save.
        return float(X.shape[1])
    sample = X[:: len(X) // 100]
    return float(np.count_nonzero(sample) / len(sample))
