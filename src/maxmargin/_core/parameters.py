"""Parameters. Each is declared once, as an attribute of a `Settings` class:

    class SVRSettings(KernelSettings):
        epsilon: float = parameter(0.1, NOT_NEGATIVE, "the half-width of the tube")

The estimator's argument, its check, the flag of `maxmargin train` and the entry in a model file
all come from that. Declarations import no NumPy, so that --help is quick.
"""

import math
import os
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

from maxmargin._core.errors import SettingError
from maxmargin._core.registry import Kind, load, register


class Rule(NamedTuple):
    """The legal values of a parameter."""

    accepts: Callable[[Any], bool]
    expected: str
    """The same in words, for an error message."""
    type: Any = float
    """What the command line makes of a flag's text. With `bool`, the flag is a switch."""
    choices: tuple[str, ...] = ()
    """The words among the legal values."""


def require(name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise SettingError(
            f"The {name!r} parameter must be {rule.expected}. Got {value!r} instead."
        )


def real(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # The built-in types come first, being quicker.


def whole(value: Any) -> bool:
    return isinstance(value, (int, Integral))


def among(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options


def one_of(*options: str) -> Rule:
    words = "one of " + ", ".join(map(repr, options))
    return Rule(lambda v: among(v, *options), words, str, options)


def optional(rule: Rule) -> Rule:
    return Rule(lambda v: v is None or rule.accepts(v), f"None or {rule.expected}", *rule[2:])


def _is_numpy(value: Any, module: str, name: str) -> bool:
    """A value can be of a NumPy type only if NumPy has been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool) or _is_numpy(value, "numpy", "bool_")


def _is_seed(value: Any) -> bool:
    is_number = whole(value) and 0 <= value < 2**32
    return value is None or is_number or _is_numpy(value, "numpy.random", "RandomState")


def _is_weighting(value: Any) -> bool:
    if isinstance(value, dict):
        return all(real(weight) and 0 <= weight < math.inf for weight in value.values())
    return value is None or among(value, "balanced")


FLAG = Rule(_is_flag, "True or False", bool)
POSITIVE = Rule(lambda v: real(v) and 0 < v < math.inf, "a finite number above 0")
POSITIVE_OR_INFINITE = Rule(lambda v: real(v) and v > 0, "a number above 0")
NOT_NEGATIVE = Rule(lambda v: real(v) and 0 <= v < math.inf, "a finite number, 0 or more")
FRACTION = Rule(lambda v: real(v) and 0 <= v <= 1, "a number in [0, 1]")
COUNT = Rule(lambda v: whole(v) and v > 0, "a whole number above 0", int)


def plain(value: Any) -> Any:
    """A number or a word as JSON can hold it. Anything else, such as a function, becomes None."""
    value = value.item() if _is_numpy(value, "numpy", "generic") else value
    if isinstance(value, float) and math.isinf(value):
        return "inf"
    return value if isinstance(value, str | int | float) else None


class Condition(NamedTuple):
    """What a parameter needs of another, in order to have any effect."""

    other: str
    holds: Callable[[Any], Any]
    """Takes the settings."""
    word: str = ""
    """The value that the other must have, if the command line refuses the flag without it."""
    message: str = ""
    """The warning, where scikit-learn's words are wanted."""


Spelling = Callable[[str, Any], str]
"""From a parameter's name and value to the way that the user gives them."""


def as_argument(name: str, value: Any) -> str:
    return f"{name}={value if plain(value) in (None, 'inf') else plain(value)!r}"


class Parameter(NamedTuple):
    default: Any
    rule: Rule
    help: str
    """One line, for the flag. The estimator's docstring says more."""
    is_argument: bool = True
    """Whether the estimator takes it."""
    is_flag: bool = True
    """Whether `maxmargin train` takes it."""
    metavar: str | None = None
    """What --help calls the flag's value, if not by the flag's name."""
    default_help: str | None = None
    """The default in words, where its value would tell a reader of --help nothing."""
    only_with: tuple[Condition, ...] = ()
    """Unless they all hold, any value but the default gets a warning. Leave out those cases in
    which scikit-learn ignores the same argument in silence."""
    changes_optimum: bool = True
    """If not, a fit may resume from a checkpoint that has another value."""
    stored: Literal["always", "if_changed", "never"] = "always"
    """In a model file. With "if_changed", releases that lack the parameter can read most files."""
    encode: Callable[[Any], Any] = plain
    """To JSON."""
    decode: Callable[[Any], Any] = lambda value: math.inf if value == "inf" else value
    annotation: Any = Any
    """That of the declaration."""


def parameter(default: Any, rule: Rule, help: str, **options: Any) -> Any:
    """A `Parameter`. To a type checker it stands for the default value."""
    return Parameter(default, rule, help, **options)


def like(declared: Parameter, **changes: Any) -> Any:
    """A parameter that several kinds of model share, as one of them has it."""
    return declared._replace(**changes)


def internal(declared: Parameter) -> Any:
    """A setting that is stored, but that users of this kind of model cannot set."""
    return declared._replace(is_argument=False, is_flag=False, only_with=())


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """The checked values of one kind of model's parameters. A subclass with a `kind` is entered
    in the registry."""

    kind: ClassVar[Kind]
    family: ClassVar[str]
    """The heading that its flags have in --help."""
    parameters: ClassVar[dict[str, Parameter]] = {}
    """In the order of their first declaration, which is that of a model file."""
    cure: ClassVar[str] = "lower C"
    """What makes an ill-conditioned problem easier."""
    sums_hinge_loss: ClassVar[bool] = False
    """Whether it minimises a penalty + C Σ hinge loss, so that rows beyond the margin can go."""

    def __init_subclass__(cls) -> None:
        annotations = cls.__annotations__  # Asking may add them to the class.
        cls.parameters = cls.parameters | {
            name: declared._replace(annotation=annotations.get(name, Any))
            for name, declared in vars(cls).items()
            if isinstance(declared, Parameter)
        }
        if "kind" in vars(cls):
            register(cls)

    def __init__(self, **values: Any) -> None:
        own = vars(self)
        for name, declared in self.parameters.items():
            own[name] = value = values.pop(name, default := declared.default)
            if value is not default:
                require(name, value, declared.rule)
        if values:
            raise TypeError(f"{self.kind.estimator} has no parameter {next(iter(values))!r}")
        self.check()

    def check(self) -> None:
        """Refuse values that are legal one by one, but not together."""

    def ignored(self, spell: Spelling = as_argument) -> list[str]:
        """A warning for each parameter that was set, and has no effect."""
        values, messages = vars(self), []
        for name, declared in self.parameters.items():
            if not declared.only_with or values[name] is declared.default:
                continue
            unmet = [each for each in declared.only_with if not each.holds(self)]
            if unmet and values[name] != declared.default:
                other, _, word, message = unmet[0]
                own, cause = spell(name, values[name]), spell(other, values[other])
                cure = f" It is for {spell(other, word)}." * bool(word)
                messages.append(message or f"{own} has no effect with {cause}.{cure}")
        return [*dict.fromkeys(messages)]

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    @property
    def trainer(self) -> Callable[..., Any]:
        """``trainer(settings, X, y, sample_weight, listener)`` returns a `Fit`.

        X is finite and has rows, and y has a value for each, unless the model needs none.
        """
        return load(self.kind.trainer)  # type: ignore[no-any-return]

    @property
    def margin(self) -> float | None:
        """Of a classifier: the functional margin past which its loss is 0, if there is one."""
        return None

    def cluster_obstacle(self) -> str:
        """Why a cluster cannot train this model, or ""."""
        return f"A cluster cannot train a {self.kind.name} model"

    def device_obstacle(self) -> str:
        """Why a GPU cannot train this model, or ""."""
        return f"A GPU cannot train {self.kind.estimator}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


def _encode_weights(value: Any) -> Any:
    """A dict becomes a list of pairs, as the keys of JSON are text."""
    is_dict = isinstance(value, dict)
    return [[*map(plain, pair)] for pair in value.items()] if is_dict else plain(value)


# The parameters that several families share.
COST = parameter(1.0, POSITIVE, "the cost of an error; inf is a kernel SVM's hard margin")
EPSILON = parameter(0.1, NOT_NEGATIVE, "the half-width of the tube in which errors cost nothing")
SCALED_EPSILON = 0.1
"""What epsilon="scale" is, in units of the targets' deviation."""
FIT_INTERCEPT = parameter(True, FLAG, "whether the model has an intercept")
PROBABILITY = parameter(False, FLAG, "also fit probabilities")
TOL = parameter(1e-3, POSITIVE, "the stopping tolerance")
MAX_ITER = parameter(
    -1,
    Rule(lambda v: whole(v) and v >= -1, "a whole number, or -1 for no limit", int),
    "stop a subproblem after this many steps; -1 is no limit",
    metavar="STEPS",
    changes_optimum=False,
)
MAX_TIME = parameter(
    None,
    Rule(lambda v: v is None or (real(v) and v > 0), "None or seconds above 0"),
    "stop after this long",
    metavar="SECONDS",
    default_help="no limit",
    changes_optimum=False,
)
CACHE_SIZE = parameter(
    200, POSITIVE, "megabytes for the solver's cache", metavar="MB", changes_optimum=False
)
CLASS_WEIGHT = parameter(
    None,
    Rule(_is_weighting, "None, 'balanced' or a dict of finite weights, 0 or more", dict),
    "factors on each class's C: balanced, or as in 1=5,2=0.5",
    metavar="WEIGHTS",
    encode=_encode_weights,
    decode=lambda value: dict(value) if isinstance(value, list) else value,
)
RANDOM_STATE = parameter(
    None,
    Rule(_is_seed, "None, a whole number in [0, 2**32) or a RandomState", int),
    "the seed of folds and minibatches",
    metavar="SEED",
)
WARM_START = parameter(False, FLAG, "start from the last fit", is_flag=False, changes_optimum=False)
VERBOSE = parameter(
    False,
    Rule(lambda v: _is_flag(v) or (whole(v) and v >= 0), "True or False", bool),
    "show progress",
    is_flag=False,
    changes_optimum=False,
)
N_JOBS = parameter(
    None,
    Rule(lambda v: v is None or (whole(v) and v != 0), "None or a whole number other than 0", int),
    "threads",
    changes_optimum=False,
)
CHECKPOINT = parameter(
    None,
    optional(Rule(lambda v: isinstance(v, str | os.PathLike) and v != "", "a path", str)),
    "keep the progress in this file, and resume from it",
    metavar="FILE",
    changes_optimum=False,
    stored="never",  # It is of one run on one machine.
)
DEVICE = parameter(
    None,
    optional(one_of("cpu", "cuda")),
    "where to train; cuda needs CuPy or PyTorch",
    default_help="cpu",
    changes_optimum=False,
    stored="never",
)


def check_n_jobs(n_jobs: Any) -> None:
    """Prediction takes it too."""
    require("n_jobs", n_jobs, N_JOBS.rule)
