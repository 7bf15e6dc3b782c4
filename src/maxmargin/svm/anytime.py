"""A useful model whenever an exact fit is stopped, and an early word if it will take long.

Halfway to its optimum, a dual solution predicts badly: far worse than the optimum of a sample. So a
fit that may be stopped first solves ever larger samples, whose times also forecast its own. The
whole problem then starts from nothing, so its answer does not depend on them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.backend import DeviceRows, to_predict
from maxmargin._core.checkpoint import NO_CHECKPOINT
from maxmargin._core.clock import interruption, working_time
from maxmargin._core.progress import Listener, Monitor
from maxmargin._core.registry import Task
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import Limits, Status
from maxmargin._core.threads import thread_count
from maxmargin.svm.joint import solve_jointly
from maxmargin.svm.loose_certificate import certified
from maxmargin.svm.outputs import Outputs
from maxmargin.svm.scheduling import solve_all
from maxmargin.svm.solver.linear_kernel import has_weights
from maxmargin.svm.training_set import Job, restricted

_FIRST, _GROWTH = 250, 4  # rows in the first sample, and the factor from one to the next
_LONG = 180.0  # seconds of a fit that deserves a warning
# Seconds for all of the kernel matrix, from which samples are worth solving without a limit.
_WORTH_A_FORECAST, _WORTH_A_FALLBACK = 20.0, 5.0
_ROUGH_TOL, _ROUGH_REGRESSION_TOL = 0.1, 0.02  # The second is in deviations of the target.
_CLOSE_GAP = 0.02
_CERTIFYING = 1.1  # the least that a certified solve takes, over a rough one


class _Attempt(NamedTuple):
    size: int
    """The rows that it was given."""
    outputs: Outputs
    """Those of a sample have no certificate."""
    seconds: float
    gaps: Floats
    """Of each output on those rows, or an estimate of it."""
    is_cut_short: bool


class Anytime:
    """One fit. `model_of` makes a model of the outputs of any sample."""

    def __init__(
        self, job: Job, limits: Limits, y: Any, model_of: Callable[[Outputs], Any]
    ) -> None:
        self._job, self._limits, self._y, self._model_of = job, limits, y, model_of
        self._X, self._size = job.plan.points.matrix, int(np.count_nonzero(job.data.weights))
        self._patient = replace(limits, grace=0.04 * (job.settings.max_time or 10) + 0.3)
        self._samples: list[_Attempt] = []
        self._has_warned = False

    def solve(self) -> tuple[Outputs, str]:
        """The outputs, with certificates that hold for all rows; and a note if they saw fewer."""
        (size, outputs, *_), note = self._best(), ""
        if size < self._size:
            note = f"The model was fitted to {size:,} of the {self._size:,} rows"
            note += "." if outputs.gaps.min() == math.inf else ", apart from some of its classes."
            note += f" {_ADVICE}" * self._can_approximate
        if math.inf in outputs.gaps:
            expansion = self._model_of(outputs).expansion
            outputs = certified(self._job, expansion, outputs, self._patient)
        return outputs, note

    def _best(self) -> _Attempt:
        job, samples = self._job, self._samples
        size = self._first_size()
        if self._size < _GROWTH * size or job.plan.kernel.is_given:
            return self._attempt(self._size, self._limits)
        if job.earlier or not self._wants_samples():
            return self._attempt(self._size, self._patient)
        while True:
            # The first sample is finished however late, so that there is always a model.
            attempt = self._attempt(size, self._patient if samples else self._limits)
            if attempt.is_cut_short:
                is_better = not samples or self._beats(attempt, samples[-1])
                return attempt if is_better else _with_finished(samples[-1], attempt)
            if size == self._size:
                return attempt
            samples.append(attempt)
            size = self._next_size()
            self._warn_if_long(is_final=size in (0, self._size))
            if not size:
                return attempt

    def _first_size(self) -> int:
        classes = self._job.data.classes
        return max(_FIRST, 0 if classes is None else 5 * len(classes))

    def _wants_samples(self) -> bool:
        settings, data, plan = self._job[:3]
        if settings.max_time:
            return True
        work = float(np.square(np.array(data.sizes, float)).sum()) * plan.fast.cost / 1e9
        if has_weights(plan) or settings.max_iter >= 0 or work < _WORTH_A_FALLBACK:
            return False
        seconds = work / thread_count(settings.n_jobs)
        return seconds > (_WORTH_A_FALLBACK if interruption.is_expected else _WORTH_A_FORECAST)

    @cached_property
    def _ranks(self) -> Floats:
        """A sample has the rows whose rank is under its share, and at least three of each class."""
        data = self._job.data
        used = np.random.default_rng(0).permutation(np.flatnonzero(data.weights))
        codes = np.zeros(len(used), np.int64) if data.codes is None else data.codes[used]
        counts = np.bincount(codes)
        order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")  # by radix
        places = np.arange(len(used)) - (np.cumsum(counts) - counts).repeat(counts)
        ranks = np.full(len(data.weights), np.inf)
        ranks[used[order]] = np.where(places < 3, 0, places / counts.repeat(counts))
        return ranks

    def _attempt(self, size: int, limits: Limits) -> _Attempt:
        job = self._job
        if size < self._size:
            settings, share, outer = job.settings, size / self._size, job.monitor
            data = restricted(settings, job.data, self._ranks < share)
            listener = Listener(lambda done, gap: outer.report(done * share**2))
            monitor = Monitor(listener, data.sizes, lambda: "")
            job, tol = (
                job._replace(data=data, monitor=monitor, checkpoint=NO_CHECKPOINT),
                _ROUGH_TOL,
            )
            if settings.kind.task is Task.REGRESSION:
                unit = min(float(subset.rows()[1].std()) for subset in data.subsets)
                tol = _ROUGH_REGRESSION_TOL * (1.0 if settings.epsilon == "scale" else unit)
            limits = replace(limits, tol=max(limits.tol, tol), certified=False)
        start = working_time()
        if job.data.is_joint:
            outputs = Outputs.of(solve_jointly(job, limits), len(job.data.subsets))
        else:
            outputs = solve_all(job, limits)
        seconds = max(working_time() - start, 1e-6)
        gaps = np.minimum(outputs.gaps, job.monitor.gaps)  # A joint problem has one estimate.
        is_cut_short = Status.MAX_TIME in outputs.statuses
        if size < self._size:
            outputs.uncertify()
        return _Attempt(size, outputs, seconds, gaps, is_cut_short)

    def _power(self) -> float:
        """Time grows as the rows to this power. Small samples understate it."""
        if len(self._samples) < 2:
            return 2.0
        before, last = self._samples[-2:]
        power = math.log(last.seconds / before.seconds) / math.log(last.size / before.size)
        return min(max(power + 0.1, 1.5), 2.3)

    def _next_size(self) -> int:
        """Samples take about a tenth of the time, unless the whole problem is out of reach. The
        size is 0 if there is no time to improve on the last."""
        settings, whole, left = self._job.settings, self._size, max(self._limits.seconds_left, 0.0)
        size, _, seconds, *_ = self._samples[-1]

        def within(limit: float, power: float = self._power()) -> float:
            return float(size * (limit / seconds) ** (1 / power))

        if not settings.max_time or within(left / 4, 2.0) > whole:
            if interruption.is_expected and within(_WORTH_A_FALLBACK, 2.0) < whole:
                largest = whole / 5
            else:  # Only a forecast is wanted.
                largest = min(whole / 16, within(4.0)) * (within(_LONG / 2, 2.0) < whole)
        elif within(left / _CERTIFYING) > whole:
            largest = whole / 4
        elif settings.checkpoint is not None:  # The next run gains only by the whole problem.
            largest = within(max(left - 0.75 * settings.max_time, 0.0))
        elif (reach := within(0.85 * left)) > _GROWTH * size:
            return int(min(_GROWTH * size, reach / 3))
        else:
            is_worth_a_try = within(2 * left) > whole
            return int(reach) if reach > 1.15 * size else whole * is_worth_a_try
        if largest < 1.5 * size:
            return whole
        steps = math.ceil(math.log(largest / size, _GROWTH) - 0.01)
        return int(size * (largest / size) ** (1 / max(steps, 1)))

    def _warn_if_long(self, *, is_final: bool) -> None:
        settings, (size, _, seconds, *_) = self._job.settings, self._samples[-1]
        power = max(self._power(), 1.5 if self._job.plan.is_local else 2.0)
        forecast = _CERTIFYING * seconds * (self._size / size) ** power
        if self._has_warned or not (is_final or seconds > 1) or not self._can_approximate:
            return
        if min(forecast, settings.max_time or math.inf) > _LONG and settings.max_iter < 0:
            self._has_warned = True
            self._job.monitor.warn(
                f"An exact fit on {self._size:,} rows is forecast to take roughly "
                f"{_spoken(forecast)}. {_ADVICE} Or set max_time."
            )

    @property
    def _can_approximate(self) -> bool:
        job = self._job
        is_offered = job.settings.parameters["approximation"].is_argument and np.ndim(self._y) < 2
        is_offered = is_offered and not isinstance(self._X, DeviceRows)
        return is_offered and not job.data.is_joint and not has_weights(job.plan)

    def _beats(self, partial: _Attempt, sample: _Attempt) -> bool:
        """Whether a solve that was cut short predicts better than a smaller one that was not.

        It can be judged only on rows that it was trained on. That flatters it, though less than it
        does the sample, so it must get halfway from the sample's held-out to its training loss.
        """
        if partial.gaps.max() <= _CLOSE_GAP:
            return True
        if self._job.settings.kind.task is Task.NOVELTY or len(self._job.data.sizes) > 1:
            return False
        ranks, random = self._ranks * self._size, np.random.default_rng(0)
        inside, count = ranks < sample.size, min(max(sample.size // 20, 200), 4000)
        seen, unseen = (
            np.sort(random.choice(np.flatnonzero(part), count))
            for part in (inside, ~inside & (ranks < partial.size))
        )
        model = self._model_of(sample.outputs)
        held_out = self._loss(model, unseen)
        bar = min(held_out, (held_out + self._loss(model, seen)) / 2)
        return self._loss(self._model_of(partial.outputs), unseen) <= bar

    def _loss(self, model: Any, rows: Indices) -> float:
        settings, data = self._job[:2]
        predictions = model.predict(to_predict(self._X, rows), settings.n_jobs)
        if data.codes is None:
            errors = np.abs(predictions - np.asarray(self._y, float)[rows])
        else:
            errors = predictions != data.classes[data.codes[rows]]
        return float(np.average(errors, weights=data.weights[rows]))


def _with_finished(sample: _Attempt, partial: _Attempt) -> _Attempt:
    """Subproblems are independent, so those that a larger solve has finished are kept."""
    for number in np.flatnonzero(partial.gaps <= _CLOSE_GAP).tolist():
        sample.outputs[number] = partial.outputs[number]
    return sample


_ADVICE = "With approximation='auto', a fit on all rows takes far less time."


def _spoken(seconds: float) -> str:
    unit, name = next(
        (unit, name)
        for unit, name in ((86400, "days"), (3600, "hours"), (60, "minutes"))
        if seconds >= 2 * unit or unit == 60
    )
    return f"{float(f'{seconds / unit:.1g}'):,.0f} {name}"
