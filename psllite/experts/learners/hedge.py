"""Online hedge over meta-experts (the paper's On-MWH)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.checks import check_choice, check_range
from psllite._util.progress import Progress
from psllite.errors import OptionError
from psllite.experts.history.candidates import SILENT, Candidates
from psllite.experts.history.dependencies import dependencies
from psllite.experts.history.window import History
from psllite.experts.learners import meta_experts, rungs
from psllite.experts.learners.calibrated import CalibratedLearner
from psllite.experts.process import Process
from psllite.experts.running import sampling, voting
from psllite.experts.running.episode import Episode
from psllite.experts.running.rewards import Reward
from psllite.experts.running.step_run import Belief, StepRun, Trust, by_action, spans

RUNGS = ("forecast", "plain", "meta", "importance", "exp4p", "boosted", "predictive")
_FLOORED = ("exp4p", "boosted")
_PUBLISHED_P_MIN = 0.05
_SMALLEST_BATCH = 20  # episodes between two fits of the posterior


class Hedge(CalibratedLearner):
    """Learns after every episode. Each meta-dependency is a meta-expert with a weight.

    ``rung`` selects the update:

    - ``"plain"``: one weight an expert (eq. 14);
    - ``"meta"``: meta-experts (15, 16); ``"importance"``: importance-weighted (17);
    - ``"exp4p"``: EXP4.P (18, 19); ``"boosted"``: with boosting (20 to 22), the published form;
    - ``"predictive"``: meta-experts earn by predicting the reward, as in the authors' code;
    - ``"forecast"``: ours. They forecast the reward under squared loss, some from recent history
      only, and the best forecasts are asked.

    ``eta`` (η) and ``beta`` (β) belong to eqs. 14 to 22. Every rung but ``"forecast"`` draws
    pairs by eq. 1, with a default p_min of 0.05. ``cost``, ``cap`` and ``calibrate`` are
    `CalibratedLearner`'s, and other options `Learner`'s.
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

    def _prepare(self) -> None:
        rung = self._rung
        if rung in _FLOORED and self._p_min == 0:
            raise OptionError(f"rung {rung!r} needs a p_min above 0: it is also the learning rate")
        self._settings.update(rung=rung, eta=self._eta, beta=self._beta)
        self._by_name = {history.step.name: history for history in self._histories}
        self._log_v: dict[str, dict[str, Floats]] = {name: {} for name in self._by_name}
        saved = self._saved()
        if saved and saved["settings"]["rung"] == rung:
            for name, groups in saved["state"].items():
                self._log_v[name] = {group: np.array(logs) for group, logs in groups.items()}
        if not self._restore():
            self._refit()

    def learn(self, episode: Episode, reward: Reward | None) -> None:
        super().learn(episode, reward)
        if self.episodes >= self._fitted_at + max(_SMALLEST_BATCH, self._fitted_at // 3):
            self.refit()

    def _fit(self, examples: list[tuple[Any, Reward | None]], progress: Progress) -> None:
        super()._fit(examples, progress)
        if self.episodes > 1.05 * self._fitted_at:
            self.refit()

    @property
    def weights(self) -> dict[str, dict[tuple[str, str, str], float]]:
        """For each step, the share of v that each (expert, meta-dependency, kernel) holds."""
        shares = {}
        for name, history in self._by_name.items():
            labels, exists = meta_experts.labels(history, self._rung)
            log_v = self._log_v[name].get("before", np.zeros(exists.shape))
            v = np.exp(np.where(exists, log_v - log_v[exists].max(), -np.inf))
            own: dict[tuple[str, str, str], float] = {}
            for expert, row in zip(history.experts, (v / v.sum()).tolist(), strict=True):
                for label, share in zip(labels, row, strict=True):
                    own[expert, *label] = own.get((expert, *label), 0.0) + share
            shares[name] = own
        return shares

    def _state(self) -> Any:
        return {
            name: {group: logs.tolist() for group, logs in groups.items()}
            for name, groups in self._log_v.items()
        }

    def _signature(self) -> object:
        return super()._signature(), self._rung

    def _logs(self, step: str, group: str, predictions: Floats) -> Floats:
        return self._log_v[step].setdefault(group, np.zeros(predictions.shape[1:]))

    def _floor(self, history: History) -> float:
        if self._p_min is None and self._rung != "forecast":
            return min(_PUBLISHED_P_MIN, 1 / len(history.experts))
        return super()._floor(history)

    def _trust(self, history: History, rows: Candidates) -> Trust:
        name = history.step.name
        if self._rung == "forecast":
            memo, extra = meta_experts.forecasts(history, rows)
            forecasts = memo["before"]
            prior = rungs.within_expert(forecasts, 1.0, self._logs(name, "before", forecasts))
            return Trust(prior, prior, extra, memo)
        if self._rung == "plain":
            means = densities = np.ones((*rows.actions.shape, 1))
            exists = np.ones(means.shape[1:], dtype=bool)
        else:
            means, densities, exists = meta_experts.published(history, rows)
        log_v = self._logs(name, "before", means)
        weights = rungs.query_shares(means * densities, log_v, exists)
        if self._rung in _FLOORED:
            p_min = self._floor(history)
            weights = (1 - len(history.experts) * p_min) * weights + p_min
        if self._rung == "plain":
            prior = dependencies(history, rows, ["MD3"], local=False)["MD3"].forecast()[:, 0]
        else:
            prior = rungs.within_expert(means, densities, log_v)
        return Trust(weights, prior, None, {"means": means, "densities": densities})

    def _shares(
        self, history: History, run: StepRun, budget: int, rng: np.random.Generator | None
    ) -> Floats:
        if self._rung == "forecast" or rng is None:
            return super()._shares(history, run, budget, rng)
        shares = sampling.proportional(self._summed(run, run.trust.weights))
        p_min = self._floor(history)
        if self._rung in _FLOORED and shares.sum(axis=0).min() >= p_min:
            return shares  # eq. 18 put the floor into the weights
        return sampling.with_floor(shares, p_min)

    def _weigh(self, history: History, runs: Sequence[StepRun]) -> list[Belief]:
        if (chances := self._posterior(history, runs)) is not None:
            return [
                Belief(chances[rows], None, by_action(run.rows.actions, chances[rows]), True)
                for run, rows in spans(runs)
            ]
        if self._rung != "forecast":
            return super()._weigh(history, runs)
        beliefs = []
        for run in runs:
            forecasts = _given_actions(run)
            right = rungs.within_expert(forecasts, 1.0, self._logs(run.name, "after", forecasts))
            shares = voting.independent_shares(run.rows.actions, history.dependence)
            beliefs.append(Belief(voting.vote_weights(right) * shares))
        return beliefs

    def _update(self, run: StepRun, rows: Candidates) -> None:
        if np.isnan(rows.worth).all():
            return
        groups, memo = self._log_v[run.name], run.trust.memo
        if self._rung == "forecast":
            for group, forecasts in ("before", memo["before"]), ("after", _given_actions(run)):
                log_v = self._logs(run.name, group, forecasts)
                groups[group] = rungs.track(log_v, forecasts, rows.worth)
        else:
            log_v = self._logs(run.name, "before", memo["means"]) + self._exponent(run, rows)
            groups["before"] = log_v - log_v.max()

    def _exponent(self, run: StepRun, rows: Candidates) -> Floats:
        means, densities = run.trust.memo["means"], run.trust.memo["densities"]
        if self._rung == "predictive":
            return rungs.predictive(means, densities, rows.worth, run.expert_chances)
        iw = max(1e-9, sum(float(run.shares[pair]) for pair in run.pairs))
        if self._rung not in _FLOORED:
            change = rungs.meta(means * densities, rows.worth, self._eta)
            return change / iw if self._rung == "importance" else change
        chosen = rows.actions == run.chosen[run.slots, None]
        rewards = np.where(np.isnan(rows.rewards), rows.worth, rows.rewards)
        boosts = rungs.boosts(rewards, chosen, self._beta if self._rung == "boosted" else 1.0)
        p_min = self._floor(self._by_name[run.name])
        return rungs.exp4p(means * densities, rows.worth, self._eta, p_min, iw, boosts)


def _given_actions(run: StepRun) -> Floats:
    memo, spoke = run.trust.memo, run.rows.actions[..., None] > SILENT
    return np.concatenate([memo["before"], np.where(spoke, memo["spoke"], memo["silent"])], axis=-1)
