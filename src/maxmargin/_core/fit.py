"""What training returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from maxmargin._core.clock import interruption
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin._core.stopping import Status

if TYPE_CHECKING:
    from maxmargin._core.archive import Arrays, Checked, Header


class Preparation(Protocol):
    """The steps from a table's columns to the features, which `io` learns and a fit keeps."""

    @property
    def version(self) -> int:
        """The first version of the model file that can hold the steps."""

    def of_frame(self, frame: Any, warn: Callable[[str], None]) -> Any:
        """A data frame's features, before scaling."""

    def scaled(self, X: Matrix) -> Matrix: ...

    def store(self, header: "Header", arrays: "Arrays") -> None: ...


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, how it was made, and the certificate of each subproblem that was solved for it.

    Each family's subclass says how its model is stored.
    """

    model: Any
    settings: Any
    shape: tuple[int, ...]
    """Of the training data."""
    objectives: Floats
    gaps: Floats
    steps: Indices
    statuses: tuple[Status, ...]
    class_weights: Floats | None = None
    feature_names: tuple[str, ...] | None = None
    index_base: int = 1
    """The number that the first feature has in sparse text files."""
    is_foreign: bool = False
    """Read from an old tool's file, which has no certificate, and may not know every feature."""
    preparation: Any = None
    """A `Preparation`, or None."""

    section: ClassVar[str]
    """The `kind` in a model file's header."""
    code_parameter: ClassVar[str]
    """The parameter that may hold the user's own code, if there is one."""

    @classmethod
    def of(
        cls, model: Any, settings: Any, shape: Any, solutions: Sequence[Any], **others: Any
    ) -> Self:
        """Each of the `solutions` has an objective, a gap, its steps and a status."""
        return cls(
            model,
            settings,
            tuple(shape),
            np.array([solution.objective for solution in solutions]),
            np.array([solution.gap for solution in solutions]),
            np.array([solution.steps for solution in solutions]),
            tuple(solution.status for solution in solutions),
            **others,
        )

    @property
    def converged(self) -> bool:
        return all(status is Status.CONVERGED for status in self.statuses)

    @property
    def has_probabilities(self) -> bool:
        """Whether its model's method `probabilities` may be called."""
        names = "sigmoids", "link", "density_marks"
        return any(getattr(self.model, name, None) is not None for name in names)

    @property
    def targets(self) -> int:
        """The columns of y, in a regression."""
        return 1

    def require_one_target(self, user: str) -> None:
        if self.targets > 1:
            raise InputError(f"{user} is for one target, and this model has {self.targets}.")

    @property
    def least_version(self) -> int:
        """Of a model file that holds its model. An older release then asks for an upgrade, and does
        not call the file damaged."""
        return 1

    def shortfall(self) -> str:
        """Why the fit did not converge, and what would help."""
        settings, gap = self.settings, self._gap_sentence()
        if Status.MAX_TIME in self.statuses:
            if interruption.is_requested or not settings.max_time:
                return f"The fit was interrupted.{gap}"
            limit = f"max_time={settings.max_time:g}"
            return f"Solver terminated early ({limit}).{gap} Raise max_time or tol."
        if Status.MAX_ITER in self.statuses:
            return (
                f"Solver terminated early (max_iter={settings.max_iter}).  Consider pre-processing "
                f"your data with StandardScaler or MinMaxScaler. Or raise max_iter.{gap}"
            )
        return (
            f"The solver can make no more progress toward tol={settings.tol:g}: the problem is too "
            f"ill-conditioned for float64.{gap} Scale the features, {settings.cure}, or raise tol."
        )

    def _gap_sentence(self) -> str:
        gaps = self.gaps[~np.isnan(self.gaps)]
        if Status.MAX_TIME in self.statuses and gaps.max(initial=0) in (1, np.inf):
            return " There was no time to find its duality gap."
        return f" The duality gap is {gaps.max():.2g}." if len(gaps) else ""

    def store(self, header: "Header", arrays: "Arrays") -> None:
        """Add the model to the contents of a model file."""
        raise NotImplementedError

    @classmethod
    def restore(
        cls, header: "Header", arrays: "Checked", settings: Any, *user_objects: Any
    ) -> tuple[Any, int, dict[str, Any]]:
        """The inverse of `store`: the model, its number of subproblems, and this class's fields."""
        raise NotImplementedError

    @property
    def user_objects(self) -> tuple[Any, ...]:
        """What a model file cannot hold, and a pickle keeps beside it. Any code comes first."""
        return ()

    def require_storable(self) -> None:
        """Refuse a model that holds the user's code."""
