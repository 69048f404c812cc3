"""Finding the threshold that meets a goal, or saying why these comments cannot tell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from features.errors import FlaglineError
from models.metrics.confusion import Bools, Floats
from models.metrics.intervals import UNDEFINED, Estimate, estimate, figure_forecasts, next_sample
from worker.messages.verdicts import HIDE, REVIEW
from worker.offline.evaluate.coverage import Coverage
from worker.offline.evaluate.outcomes import Outcomes
from worker.offline.tune.setting import TOGETHER, Setting
from worker.offline.tune.sweep import Tally, ThresholdSweep
from worker.pipeline import Pipeline
from worker.rules.thresholds import AT_RISK

Figure = Literal["precision", "recall", "false_flag_rate", "f1", "kappa", "reviews_per_day"]

FEWEST = 10
"""Under this many labelled comments, of a class or among the flags, a figure is only a guess."""

_NAMES = {"f1": "F1", "false_flag_rate": "false-flag rate", "reviews_per_day": "reviews a day"}


@dataclass(frozen=True)
class Goal:
    figure: Figure
    target: float | None = None
    """`None` asks for the best."""

    def __str__(self) -> str:
        if self.target is None:
            return f"the best {self.name}"
        if not self.needs_labels:
            return f"at most {self.target:g} {self.name}"
        return f"a {self.name} of at {'most' if self._is_ceiling else 'least'} {self.target:g}"

    @property
    def name(self) -> str:
        return _NAMES.get(self.figure, self.figure)

    @property
    def needs_labels(self) -> bool:
        return self.figure != "reviews_per_day"

    @property
    def _is_ceiling(self) -> bool:
        return self.figure in ("false_flag_rate", "reviews_per_day")

    def value(self, tally: Tally, days: float) -> Floats:
        return tally.weighted.figure(self.figure) if self.needs_labels else tally.review / days

    def met_by(self, values: Floats) -> Bools:
        if self.target is None:
            return ~np.isnan(values)
        return values <= self.target if self._is_ceiling else values >= self.target

    def choose(self, sweep: ThresholdSweep, days: float, lowest: int = 0) -> int | None:
        """The best step from `lowest` up that meets the goal, if any does."""
        values, counts = self.value(sweep.tally, days), sweep.tally.weighted
        possible = self.met_by(values) & np.isfinite(sweep.thresholds)
        if self.figure == "precision":
            possible &= sweep.tally.labelled.flagged >= FEWEST
        steps = lowest + np.flatnonzero(possible[lowest:])
        if not len(steps):
            return None
        merits: dict[str, tuple[Floats, ...]] = {
            "precision": (counts.caught, counts.passed),
            "false_flag_rate": (counts.caught, counts.passed),
            "recall": (counts.passed, counts.caught),
            "reviews_per_day": ((sweep.tally.review + sweep.tally.hide).astype(float),),
        }
        for merit in merits.get(self.figure, (values,)):
            steps = steps[merit[steps] == merit[steps].max()]
        # Of equal steps, the middle one is the safest on new comments; no change is better still.
        equals = sweep.thresholds[steps]
        middle = steps[np.argmin(np.abs(equals - (equals[0] + equals[-1]) / 2))]
        return sweep.now if sweep.now in steps else int(middle)


Rerun = Callable[[Pipeline], Outcomes]

_TAIL = np.outer([1e-3, 1e-4, 1e-5], np.arange(10, 100)).ravel()
_CANDIDATES = np.round([*_TAIL, *np.arange(100, 901) / 1000, *(1 - _TAIL)], 5)
_USEFUL_WIDTH = 0.2
_HISTORY_ROUNDS = 4


@dataclass(frozen=True)
class Choice:
    step: int
    tally: Tally
    """All that production does with it, history rules included."""


@dataclass(frozen=True)
class Tuning:
    goal: Goal
    setting: Setting
    sweep: ThresholdSweep
    comments: int
    days: float
    """NaN if unknown."""
    now: Choice
    coverage: Coverage
    choice: Choice | None = None
    """`None` if no threshold can be recommended, and then `notes` says why."""
    enough_labels: bool = True
    notes: tuple[str, ...] = ()

    @property
    def flags_only(self) -> bool:
        return self.coverage.kind == "flags"

    @property
    def lowest(self) -> int:
        """The lowest step whose flags the labels cover."""
        return self.now.step if self.flags_only and self.setting.action == "review" else 0

    def knows(self, figure: str, step: int) -> bool:
        """Whether the labels can tell this figure at this step."""
        return not self.flags_only or (step >= self.lowest and figure == "precision")

    def forecasts(self, choice: Choice) -> dict[str, Estimate]:
        """Each figure, with the range that as many new comments will give 19 times in 20."""
        reviews = float(choice.tally.review)
        draws = next_sample(np.array([reviews, self.comments - reviews]))[:, 0]
        return {
            name: forecast if self.knows(name, choice.step) else UNDEFINED
            for name, forecast in figure_forecasts(
                choice.tally.weighted, choice.tally.squares
            ).items()
        } | {"reviews_per_day": estimate(reviews / self.days, draws / self.days)}


def tune(
    outcomes: Outcomes, goal: Goal, setting: Setting, days: float | None, rerun: Rerun
) -> Tuning:
    """`rerun` judges the same comments with another pipeline. Only history rules need it."""
    _check(outcomes, goal, setting, days)
    part = outcomes.of(setting.community)
    coverage = Coverage.of(part, setting.label).within(Coverage.of(outcomes).kind)
    sweep = ThresholdSweep.of(part, setting, coverage, _CANDIDATES)
    now = _observed(part, setting, coverage, sweep, sweep.now)
    tuning = Tuning(goal, setting, sweep, len(part), days or np.nan, now, coverage)
    if problem := _label_problem(tuning):
        return replace(tuning, enough_labels=False, notes=(problem,))
    if tuning.flags_only:
        tuning = _noted(
            tuning,
            "The labels mostly cover flagged comments. They say nothing of lower thresholds, and "
            "recall is unknown.",
        )
    if choice := _search(tuning, outcomes, rerun):
        return _with_label_advice(
            _with_side_effects(replace(tuning, choice=choice), choice), choice
        )
    if setting.score == "toxic" and not setting.all_scores:
        together = tune(outcomes, goal, replace(setting, all_scores=True), days, rerun)
        if together.choice:
            return _noted(
                together,
                "The toxic threshold alone cannot do it, so the other rudeness scores rise too.",
            )
    return _noted(tuning, _why_not(tuning))


def _search(tuning: Tuning, outcomes: Outcomes, rerun: Rerun) -> Choice | None:
    """Strikes depend on the thresholds, so only a real run tells what history rules will add.

    If they spoil the goal, aim higher by what they cost, and run again.
    """
    goal, setting, sweep, days = tuning.goal, tuning.setting, tuning.sweep, tuning.days
    aim, lowest = goal, tuning.lowest if goal.needs_labels else 0
    for _ in range(_HISTORY_ROUNDS):
        if (step := aim.choose(sweep, days, lowest)) is None:
            break
        if not outcomes.pipeline.policy.uses_history:
            return Choice(step, sweep.tally.at(step))
        config = setting.applied(outcomes.pipeline.config, sweep.tables[step])
        again = rerun(Pipeline(config, outcomes.pipeline.model)).of(setting.community)
        choice = _observed(again, setting, tuning.coverage, sweep, step)
        if goal.met_by(real := goal.value(choice.tally, days)) or goal.target is None:
            return choice
        cost = float(goal.value(sweep.tally.at(step), days) - real)
        aim, lowest = replace(goal, target=goal.target + cost), step + 1
    return None


def _observed(
    outcomes: Outcomes, setting: Setting, coverage: Coverage, sweep: ThresholdSweep, step: int
) -> Choice:
    """What the pipeline really did, in a run with the thresholds of that step."""
    flags, hides = ((outcomes.actions >= action).astype(np.intp) for action in (REVIEW, HIDE))
    real = Tally.of(flags, hides, hides if setting.action == "hide" else flags, coverage, 1).at(0)
    if setting.score == "toxic":
        return Choice(step, real)
    return Choice(step, sweep.tally.at(step)._replace(review=real.review, hide=real.hide))


def _check(outcomes: Outcomes, goal: Goal, setting: Setting, days: float | None) -> None:
    if setting.score not in outcomes.names:
        known = ", ".join(outcomes.names)
        raise FlaglineError(f"--score: the model has no score {setting.score!r}. It has {known}.")
    if setting.community is not None and setting.community not in outcomes.community_names:
        known = ", ".join(map(repr, outcomes.largest_communities(10))) or "none"
        raise FlaglineError(f"--community: no comment is in {setting.community!r}. Found: {known}.")
    if setting.score not in outcomes.pipeline.policy.thresholds(setting.community):
        raise FlaglineError(
            f"--score: only some communities have {setting.score}. Name one with --community."
        )
    if setting.score == AT_RISK and (setting.action == "hide" or setting.all_scores):
        raise FlaglineError(f"{AT_RISK} never hides a comment, and is tuned without --all-scores.")
    if not goal.needs_labels and not days:
        raise FlaglineError(
            "--budget needs to know how long these comments took to arrive, and their created_at "
            "is missing or spans under an hour. Say it with --days."
        )


def _label_problem(tuning: Tuning) -> str | None:
    goal, counts = tuning.goal, tuning.now.tally.labelled
    if not goal.needs_labels:
        return None
    needed = {"recall": [counts.positives], "false_flag_rate": [counts.negatives]}
    if min(needed.get(goal.figure, [counts.positives, counts.negatives])) < FEWEST:
        return (
            f"There are too few labels to know: {counts.positives:.0f} {tuning.setting.score} and "
            f"{counts.negatives:.0f} clean. Label at least {FEWEST} of each, or use --budget."
        )
    if tuning.flags_only and goal.figure != "precision":
        return (
            f"There are too few labels on allowed comments to know the {goal.name}. Use "
            "--precision or --budget, or set review.sample and have the sample decided too."
        )
    return None


def _why_not(tuning: Tuning) -> str:
    highest = tuning.sweep.tally.at(-1)
    reason = f"No threshold gives {tuning.goal}"
    if tuning.goal.figure == "precision":
        reason += f" on {FEWEST} or more labelled flags. There may be too few labels to know"
    if left := highest.review + highest.hide:
        reason += (
            f". Even at the highest, {left:,} comments stay flagged, by other scores, rules, "
            "blocked phrases or communities with thresholds of their own"
        )
    return (
        f"{reason}. Only {', '.join(TOGETHER)} rise together; tune moves another score, such as "
        "threat, only if --score names it."
    )


def _with_side_effects(tuning: Tuning, choice: Choice) -> Tuning:
    before, after = tuning.now.tally, choice.tally
    if after.labelled.caught < before.labelled.caught / 2:
        tuning = _noted(
            tuning,
            f"This keeps only {after.labelled.caught:,.0f} of the {before.labelled.caught:,.0f} "
            "right flags. Training on these labels may meet the goal at a lower cost.",
        )
    if tuning.setting.action == "review" and after.hide < before.hide:
        tuning = _noted(
            tuning,
            f"It also hides fewer comments: {after.hide:,} in place of {before.hide:,}.",
        )
    return tuning


def _with_label_advice(tuning: Tuning, choice: Choice) -> Tuning:
    _, low, high = tuning.forecasts(choice)[tuning.goal.figure]
    if not tuning.goal.needs_labels or high - low <= _USEFUL_WIDTH:
        return tuning
    needed = choice.tally.labelled.total * ((high - low) / _USEFUL_WIDTH) ** 2
    return _noted(
        replace(tuning, enough_labels=False),
        f"There are too few labels to know this closely: the {tuning.goal.name} may be anywhere "
        f"from {low:.2f} to {high:.2f}. About {np.ceil(needed / 50) * 50:,.0f} labels would narrow "
        f"it to ±{_USEFUL_WIDTH / 2:g}.",
    )


def _noted(tuning: Tuning, note: str) -> Tuning:
    return replace(tuning, notes=(*tuning.notes, note))
