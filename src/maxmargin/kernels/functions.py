"""The kernel functions. Each is one subclass of `Kernel` here, and nothing else needs to know it.

A kernel is a curve applied to a sum over features:

    K(x, z) = curve(scale · Σ term(xₖ, zₖ) + shift(x) + shift(z))

For RBF the term is a product and the shifts are −γ|x|², so that one matrix product gives the
exponent. Where that expansion would cancel badly, the term is a squared difference. Two curves
normalise the sum by the shifts, in place of adding them.

This file is plain Python, so that --help is quick. `_core.jit.method` compiles the terms.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from maxmargin._core.errors import InputError

EXPONENTIAL, POWER, TANH, COSINE, TANIMOTO = range(5)
"""The curves: 2 to the power of the argument; the argument to a whole power; its tanh; the sum
times both shifts; and the sum over what is left of the two shifts without it."""

LOG2_E = math.log2(math.e)


class Formula(NamedTuple):
    """The compiled form of a kernel. Its class gives the term, which here is a product."""

    curve: int
    scale: float
    degree: int

    def term(self, x: Any, z: Any) -> Any:
        """One feature's share of the sum. z may be a vector, and the term of 0 and 0 is 0."""
        return x * z


IDENTITY = Formula(POWER, 1.0, 1)
KERNELS: dict[str, type["Kernel"]] = {}
"""The kernels that a user can name."""


@dataclass(frozen=True)
class Kernel:
    """A kernel function with its parameters. The defaults of a subclass are those of x·z."""

    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None
    """The user's own kernel."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()
    """Those that the formula uses, in the order of a LIBSVM model file."""
    code: ClassVar[int | None] = None
    """Its number after -t in LIBSVM and SVMlight, if they have it."""
    libsvm_name: ClassVar[str | None] = None
    is_linear: ClassVar[bool] = False
    is_radial: ClassVar[bool] = False
    """Whether it is exp(−γ · a distance): positive, and 1 on the diagonal."""
    is_euclidean: ClassVar[bool] = False
    """Whether that distance is |x − z|², which one product of centred rows can give."""
    is_given: ClassVar[bool] = False
    """Whether the user supplies the values, as a matrix or through a function."""
    is_precomputed: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = False
    """Whether it refuses negative features."""
    is_additive: ClassVar[bool] = False
    """Whether it is a sum of terms that are 0 unless both rows have the feature, and are x where
    z = x. The sum of a row then stands for |x|², here and in `Points`."""
    is_normalised: ClassVar[bool] = False
    """Whether it is x·z over a function of |x| and |z|."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and cls.name != "callable":
            KERNELS[cls.name] = cls

    def formula(self, expand: bool = True) -> Formula:
        """Without `expand`, a Euclidean distance is not written as a product."""
        return IDENTITY

    def shift(self, norms: Any, expand: bool = True) -> Any:
        """shift(x), for rows with these squared norms."""
        return self.coef0 / 2 if "coef0" in self.parameters else 0.0

    def magnitude(self, products: Any) -> Any:
        """A bound on |K(x, z)| where |x||z| is at most `products`."""
        return 1.0

    def diagonal(self, norms: Any) -> Any:
        """K(x, x), for rows with these squared norms."""
        return self.magnitude(norms)

    def sensitivity(self, norms: Any, products: Any, expand: bool = True) -> Any:
        """The error bound: how far K(x, z) can move, per unit of relative error in the sum over
        features. `norms` holds |x|², and `products` bounds |x||z|."""
        return self.magnitude(products)

    def slope(self, features: int) -> float:
        """For a function of x − z that decays with distance: a bound on the length of its gradient.
        Tiles can be skipped only if this is finite."""
        return math.inf

    @property
    def is_indefinite(self) -> bool:
        """Whether the formula can give a matrix with negative eigenvalues."""
        return False

    def dimension(self, features: int) -> float:
        """Of its feature space."""
        return math.inf

    def check_domain(self, X: Any) -> None:
        if self.needs_counts and X.min() < 0:
            raise InputError(
                f"Negative values in data: the {self.name} kernel is for counts and histograms. "
                f"The least value is {X.min():g}."
            )


def kernel_of_code(code: int) -> type[Kernel]:
    """Of -t in LIBSVM and SVMlight."""
    return next(kernel for kernel in KERNELS.values() if kernel.code == code)


def kernel_class(setting: Any) -> type[Kernel]:
    """Of the parameter `kernel`, which need not have been checked."""
    if callable(setting):
        return UserFunction
    return KERNELS.get(setting, Kernel) if isinstance(setting, str) else Kernel


class Linear(Kernel):
    """x·z"""

    name, code, libsvm_name, is_linear = "linear", 0, "linear", True

    def magnitude(self, products: Any) -> Any:
        return products

    def dimension(self, features: int) -> float:
        return features


class Polynomial(Kernel):
    """(γ x·z + coef0)^degree"""

    name, code, libsvm_name, parameters = "poly", 1, "polynomial", ("degree", "gamma", "coef0")

    def formula(self, expand: bool = True) -> Formula:
        return Formula(POWER, self.gamma, self.degree)

    def magnitude(self, products: Any) -> Any:
        return (self.gamma * products + abs(self.coef0)) ** self.degree

    def diagonal(self, norms: Any) -> Any:
        return (self.gamma * norms + self.coef0) ** self.degree

    def sensitivity(self, norms: Any, products: Any, expand: bool = True) -> Any:
        return max(self.degree, 1) * self.magnitude(products)

    @property
    def is_indefinite(self) -> bool:
        return self.coef0 < 0 and self.degree > 1

    def dimension(self, features: int) -> float:
        return math.comb(features + self.degree, self.degree) if self.degree < 100 else math.inf


class RBF(Kernel):
    """exp(−γ |x − z|²)"""

    name, code, libsvm_name, parameters = "rbf", 2, "rbf", ("gamma",)
    is_radial = is_euclidean = True

    class SquaredDifference(Formula):
        def term(self, x: Any, z: Any) -> Any:
            return (x - z) * (x - z)

    def formula(self, expand: bool = True) -> Formula:
        rate = self.gamma * LOG2_E
        if expand:
            return Formula(EXPONENTIAL, 2 * rate, 0)
        return self.SquaredDifference(EXPONENTIAL, -rate, 0)

    def shift(self, norms: Any, expand: bool = True) -> Any:
        return -self.gamma * LOG2_E * norms if expand else 0.0

    def sensitivity(self, norms: Any, products: Any, expand: bool = True) -> Any:
        # Only a z near x has a value to speak of, so |z| does not matter.
        return 1 + 3 * self.gamma * norms if expand else 1.0

    def slope(self, features: int) -> float:
        return math.sqrt(self.gamma)


class Sigmoid(Kernel):
    """tanh(γ x·z + coef0)"""

    name, code, libsvm_name, parameters = "sigmoid", 3, "sigmoid", ("gamma", "coef0")
    is_indefinite = True

    def formula(self, expand: bool = True) -> Formula:
        return Formula(TANH, self.gamma, 0)

    def diagonal(self, norms: Any) -> Any:
        return 1 - 2 / (math.e ** (2 * self.gamma * norms + 2 * self.coef0) + 1)

    def sensitivity(self, norms: Any, products: Any, expand: bool = True) -> Any:
        return 1 + self.gamma * products + abs(self.coef0)


class Laplacian(Kernel):
    """exp(−γ Σ |xₖ − zₖ|)"""

    name, parameters, is_radial = "laplacian", ("gamma",), True

    class AbsoluteDifference(Formula):
        def term(self, x: Any, z: Any) -> Any:
            return max(z - x, x - z)

    def formula(self, expand: bool = True) -> Formula:
        return self.AbsoluteDifference(EXPONENTIAL, -self.gamma * LOG2_E, 0)

    def slope(self, features: int) -> float:
        return self.gamma * math.sqrt(features)


class ChiSquared(Kernel):
    """exp(−γ Σ (xₖ − zₖ)² / (xₖ + zₖ))"""

    name, parameters, is_radial, needs_counts = "chi2", ("gamma",), True, True

    class Ratio(Formula):
        def term(self, x: Any, z: Any) -> Any:
            return max(0.0, (x - z) * (x - z) / (x + z))  # 0 / 0 is NaN, which `max` drops.

    def formula(self, expand: bool = True) -> Formula:
        return self.Ratio(EXPONENTIAL, -self.gamma * LOG2_E, 0)


class _Normalised(Kernel):
    """It is 0 wherever a row is all zeros."""

    is_normalised = True

    def diagonal(self, norms: Any) -> Any:
        return 1.0 * (norms > 0)

    def sensitivity(self, norms: Any, products: Any, expand: bool = True) -> Any:
        # The products of a very short or long row are out of float32's range.
        return 4.0 + 1e7 * ((norms > 1e24) | ((norms < 1e-24) & (norms > 0))) + 0 * norms


class Cosine(_Normalised):
    """x·z / (|x| |z|)"""

    name = "cosine"

    def formula(self, expand: bool = True) -> Formula:
        return Formula(COSINE, 1.0, 0)

    def shift(self, norms: Any, expand: bool = True) -> Any:
        return (norms + (norms == 0)) ** -0.5 + 0 * norms  # An overflow must show, as NaN.

    def dimension(self, features: int) -> float:
        return features


class Tanimoto(_Normalised):
    """x·z / (|x|² + |z|² − x·z)"""

    name = "tanimoto"

    def formula(self, expand: bool = True) -> Formula:
        return Formula(TANIMOTO, 1.0, 0)

    def shift(self, norms: Any, expand: bool = True) -> Any:
        return norms + (norms == 0)


class Intersection(Kernel):
    """Σ min(xₖ, zₖ)"""

    name, needs_counts, is_additive = "intersection", True, True

    class Least(Formula):
        def term(self, x: Any, z: Any) -> Any:
            return min(x, z)

    def formula(self, expand: bool = True) -> Formula:
        return self.Least(*IDENTITY)

    def magnitude(self, products: Any) -> Any:
        return products


class Precomputed(Kernel):
    """X is the kernel matrix."""

    name, code, libsvm_name = "precomputed", 4, "precomputed"
    is_given = is_precomputed = True


class UserFunction(Kernel):
    """``function(X, Z)`` returns the kernel matrix."""

    name, is_given = "callable", True
