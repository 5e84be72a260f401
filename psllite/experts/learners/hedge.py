"""Online hedge over meta-experts (the paper's On-MWH). `rungs` has the equations of each update."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite._util.checks import check_choice, check_range
from psllite.errors import OptionError
from psllite.experts.history.candidates import SILENT, Candidates
from psllite.experts.history.dependencies import dependencies
from psllite.experts.history.roster import copy_by_name
from psllite.experts.history.window import History
from psllite.experts.learners import meta_experts, rungs
from psllite.experts.learners.calibrated import CalibratedLearner
from psllite.experts.learners.meta_experts import Label
from psllite.experts.learners.trust import TrustModel
from psllite.experts.process import Process
from psllite.experts.running import voting
from psllite.experts.running.rewards import Lesson
from psllite.experts.running.step_run import StepRun, Trust

_PUBLISHED_P_MIN = 0.05
_WARMING_ROWS = 500  # about as far as the shared-out weight lets the forecast rung remember


class HedgeModel(TrustModel):
    """Each meta-expert has a weight v. Its logarithms are (E, meta-experts), by step and group."""

    def __init__(self, p_min: float | None, eta: float, beta: float) -> None:
        super().__init__(p_min)
        self._eta, self._beta = eta, beta
        self._log_v: dict[str, dict[str, Floats]] = {}

    @abstractmethod
    def labels(
        self, history: History, experts: Sequence[str], following: Sequence[str]
    ) -> list[Label]:
        """The meta-experts of each expert, if this step and the next had these experts."""

    def exists(self, history: History) -> Mask:
        """(E, meta-experts): an expert has none for its relation to itself."""
        labels = self.labels(history, history.experts, history.following)
        return np.array([[label.peer != name for label in labels] for name in history.experts])

    def logs(self, history: History, group: str, shape: tuple[int, ...]) -> Floats:
        return self._log_v.setdefault(history.step.name, {}).setdefault(group, np.zeros(shape[-2:]))

    def state(self) -> Any:
        return {
            name: {group: logs.tolist() for group, logs in groups.items()}
            for name, groups in self._log_v.items()
        }

    def restore(
        self, history: History, saved: Mapping[str, Any], former: Sequence[Sequence[str]]
    ) -> None:
        """``former`` has the experts that this step and the next had. New ones start midway."""
        then = self.labels(history, *former)
        now = self.labels(history, history.experts, history.following)
        for group, values in saved.items():
            logs = np.array(values)
            if then != now:
                logs, old = np.full((len(logs), len(now)), np.median(logs)), logs
                copy_by_name(logs.T, now, old.T, then)
            log_v = self.logs(history, group, (len(history.experts), logs.shape[1]))
            log_v[:] = np.median(logs, axis=0)
            copy_by_name(log_v, history.experts, logs, former[0])

    def warm_up(self, history: History) -> None:
        """Start from a history that another learner made."""


class Forecast(HedgeModel):
    """Meta-experts forecast the reward, before asking and once the action is known."""

    def labels(
        self, history: History, experts: Sequence[str], following: Sequence[str]
    ) -> list[Label]:
        return meta_experts.forecast_labels(history)

    def trust(self, history: History, rows: Candidates) -> Trust:
        memo, bonus = meta_experts.forecasts(history, rows)
        prior = self._mixed(history, "before", memo["before"])
        return Trust(prior, prior, bonus, memo)

    def _mixed(self, history: History, group: str, forecasts: Floats) -> Floats:
        return rungs.within_expert(forecasts, 1.0, self.logs(history, group, forecasts.shape))

    def votes(self, history: History, run: StepRun) -> Floats:
        right = self._mixed(history, "after", _given_actions(run.trust, run.rows))
        shares = voting.independent_shares(run.rows.actions, history.dependence)
        return voting.vote_weights(right) * shares

    def update(self, history: History, lesson: Lesson, trust: Trust | None) -> None:
        self._track(history, lesson.rows, trust or self.trust(history, lesson.rows))

    def warm_up(self, history: History) -> None:
        if len(rows := history.rows[-_WARMING_ROWS:]):
            self._track(history, rows, self.trust(history, rows), len(np.unique(rows.episode)))

    def _track(self, history: History, rows: Candidates, trust: Trust, episodes: int = 1) -> None:
        for group, forecasts in (
            ("before", trust.memo["before"]),
            ("after", _given_actions(trust, rows)),
        ):
            log_v = self.logs(history, group, forecasts.shape)
            log_v[:] = rungs.track(log_v, forecasts, rows.worth, episodes)


def _given_actions(trust: Trust, rows: Candidates) -> Floats:
    memo, spoke = trust.memo, rows.actions[..., None] > SILENT
    return np.concatenate([memo["before"], np.where(spoke, memo["spoke"], memo["silent"])], axis=-1)


class Meta(HedgeModel):
    """The paper's meta-experts (15, 16). Pairs are drawn by eq. 1."""

    draws_by_weight = True

    def labels(
        self, history: History, experts: Sequence[str], following: Sequence[str]
    ) -> list[Label]:
        return meta_experts.published_labels(history, experts, following)

    def floor(self, experts: int) -> float:
        return min(_PUBLISHED_P_MIN, 1 / experts) if self._p_min is None else self._p_min

    def trust(self, history: History, rows: Candidates) -> Trust:
        exists = self.exists(history)
        means, densities = meta_experts.published(history, rows)
        log_v, densities = self.logs(history, "before", exists.shape), densities * exists
        weights = self._floored(rungs.query_shares(means * densities, log_v, exists))
        prior = rungs.within_expert(means, densities, log_v)
        return Trust(weights, prior, None, {"means": means, "densities": densities})

    def _floored(self, weights: Floats) -> Floats:
        return weights

    def update(self, history: History, lesson: Lesson, trust: Trust | None) -> None:
        memo = (trust or self.trust(history, lesson.rows)).memo
        log_v = self.logs(history, "before", memo["means"].shape)
        log_v += self._exponent(lesson, memo["means"], memo["densities"])
        log_v -= log_v.max()

    def _exponent(self, lesson: Lesson, means: Floats, densities: Floats) -> Floats:
        return rungs.meta(means * densities, lesson.rows.worth, self._eta)


class Plain(Meta):
    """One weight for each expert (14)."""

    def labels(
        self, history: History, experts: Sequence[str], following: Sequence[str]
    ) -> list[Label]:
        return [Label("MD3", history.kernels[0].name)]

    def trust(self, history: History, rows: Candidates) -> Trust:
        ones, exists = np.ones((*rows.actions.shape, 1)), self.exists(history)
        weights = rungs.query_shares(ones, self.logs(history, "before", exists.shape), exists)
        prior = dependencies(history, rows, ["MD3"], local=False)["MD3"].forecast()[:, 0]
        return Trust(weights, prior, None, {"means": ones, "densities": ones})


class Importance(Meta):
    """Eq. 17."""

    def _exponent(self, lesson: Lesson, means: Floats, densities: Floats) -> Floats:
        return super()._exponent(lesson, means, densities) / lesson.asked_share


class Predictive(Meta):
    """The update in the authors' code."""

    def _exponent(self, lesson: Lesson, means: Floats, densities: Floats) -> Floats:
        return rungs.predictive(means, densities, lesson.rows.worth, lesson.chances)


class Boosted(Meta):
    """Eqs. 20 to 22. With β = 1 it is EXP4.P (18, 19)."""

    def _floored(self, weights: Floats) -> Floats:
        p_min = self.floor(weights.shape[1])
        return (1 - weights.shape[1] * p_min) * weights + p_min

    def with_floor(self, shares: Floats) -> Floats:
        has_floor = shares.sum(axis=0).min() >= self.floor(shares.shape[1])  # by `_floored`
        return shares if has_floor else super().with_floor(shares)

    def _exponent(self, lesson: Lesson, means: Floats, densities: Floats) -> Floats:
        rows, p_min = lesson.rows, self.floor(len(lesson.costs))
        rewards = np.where(np.isnan(rows.rewards), rows.worth, rows.rewards)
        boosts = rungs.boosts(rewards, lesson.taken, self._beta)
        return rungs.exp4p(
            means * densities, rows.worth, self._eta, p_min, lesson.asked_share, boosts
        )


RUNGS: Mapping[str, type[HedgeModel]] = {
    "forecast": Forecast,
    "plain": Plain,
    "meta": Meta,
    "importance": Importance,
    "exp4p": Boosted,
    "boosted": Boosted,
    "predictive": Predictive,
}


class Hedge(CalibratedLearner):
    """Learns after every episode. Each meta-dependency is a meta-expert with a weight.

    ``rung`` selects the update:

    - ``"plain"``: one weight an expert (eq. 14);
    - ``"meta"``: meta-experts (15, 16); ``"importance"``: importance-weighted (17);
    - ``"exp4p"``: EXP4.P (18, 19); ``"boosted"``: with boosting (20 to 22), the published form;
    - ``"predictive"``: meta-experts earn by predicting the reward, as in the authors' code;
    - ``"forecast"``: ours. They forecast the reward under squared loss, some from recent history
      only, and the best forecasts are asked.

    The other rungs are there to reproduce the paper. They draw pairs by eq. 1, with a default p_min
    of 0.05, and ``eta`` (η) and ``beta`` (β) belong to them. ``cost``, ``cap`` and ``calibrate``
    are `CalibratedLearner`'s, and other options `Learner`'s.
    """

    def __init__(
        self,
        process: Process,
        *,
        rung: str = "forecast",
        eta: float = 0.8,
        beta: float = 1.5,
        **options: Any,
    ) -> None:
        check_choice("rung", rung, RUNGS)
        check_range("eta", eta, 0, 1000)
        check_range("beta", beta, 1, 1000)
        self._rung, self._eta, self._beta = rung, float(eta), float(beta)
        super().__init__(process, **options)

    def _trust_model(self, saved: Mapping[str, Any]) -> HedgeModel:
        rung, p_min = self._rung, self._settings["p_min"]
        if RUNGS[rung] is Boosted and p_min == 0:
            raise OptionError(f"rung {rung!r} needs a p_min above 0: it is also the learning rate")
        self._settings.update(rung=rung, eta=self._eta, beta=self._beta)
        self._hedge = RUNGS[rung](p_min, self._eta, self._beta if rung == "boosted" else 1.0)
        self._hedge.resumed = "calibration" in saved
        former: list[list[str]] = [*(step["experts"] for step in self._live.former), []]
        for at, history in enumerate(self._live.histories):
            if saved and saved["settings"]["rung"] == rung:
                state = saved["state"].get(history.step.name, {})
                self._hedge.restore(history, state, former[at : at + 2])
            else:
                self._hedge.warm_up(history)
        return self._hedge

    def learn_log(self, rows: Candidates) -> None:
        """For a process of one step: learn from a router's log, which has a row an episode."""
        with self._editing():
            (history,) = self._live.histories
            history.roster.reported += np.nansum(rows.costs, axis=0), (rows.costs >= 0).sum(axis=0)
            self._live.add([rows], [rows.costs])
            self._hedge.warm_up(history)
        self.refit()

    @property
    def weights(self) -> dict[str, dict[tuple[str, str, str], float]]:
        """For each step, the share of v that each (expert, meta-dependency, kernel) holds."""
        shares = {}
        for history in self._live.histories:
            exists = self._hedge.exists(history)
            log_v = self._hedge.logs(history, "before", exists.shape)
            v = np.exp(np.where(exists, log_v - log_v[exists].max(), -np.inf))
            labels = self._hedge.labels(history, history.experts, history.following)
            own: dict[tuple[str, str, str], float] = defaultdict(float)
            for expert, row in zip(history.experts, (v / v.sum()).tolist(), strict=True):
                for label, share in zip(labels, row, strict=True):
                    own[expert, label.dependency, label.kernel] += share
            shares[history.step.name] = dict(own)
        return shares
