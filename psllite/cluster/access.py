"""The row access of a ground model whose rows are on the workers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from psllite._util.arrays import Floats, Indices
from psllite._util.diagnostics import collect, report
from psllite._util.progress import Progress, silent
from psllite.cluster.shards import Shards
from psllite.cluster.worker import Job, SolvedRows
from psllite.errors import OptionError
from psllite.grounding import GroundAtom, GroundingOptions, Potentials, diagnosis, ground
from psllite.grounding.access import RowAccess
from psllite.grounding.rows.weights import WeightKeys
from psllite.language import Program
from psllite.problem import Deadline, Start
from psllite.questions import Run, Solved
from psllite.relational import keys
from psllite.solvers import SolverOptions
from psllite.solvers.solution import Multipliers
from psllite.store import Store


def refuse(what: str) -> NoReturn:
    raise OptionError(f"{what} cannot run on a cluster; leave out --cluster (cluster=) to use it")


def check_options(grounding: GroundingOptions, solving: SolverOptions) -> None:
    """Refuse what a cluster cannot do, before it is started."""
    if grounding.lazy == "always" or grounding.lazy_targets:
        raise OptionError(
            "a cluster holds every ground rule, so it takes neither lazy nor lazy_targets"
        )
    if grounding.unlisted == "add":
        refuse("unlisted='add'")
    if solving.solver == "osqp":
        refuse("the solver osqp")


def ground_remotely(
    program: Program, store: Store, cluster: object, options: GroundingOptions, progress: Progress
) -> tuple[Potentials, Shards]:
    """A ground model that has no rows in this process, and the shards that have them."""
    # `_warn_of` says the rest, once the counts are known.
    with collect(hold=lambda found: found.code != "broken-hard-rule"):
        own_options = replace(options, memory_limit=None)  # The limit is each worker's.
        bare = ground(program, store, own_options, progress, joins=lambda _: None)
    shards = Shards(cluster, Job(program, bare.store, options), progress)
    try:
        summaries = shards.surviving(lambda: shards.summaries)
        weight_keys = {}
        for index in bare.weight_keys:
            sides = zip(*(summary.keys[index] for summary in summaries), strict=True)
            columns = keys.distinct([np.concatenate(side) for side in sides])[0]
            weight_keys[index] = WeightKeys(columns, bare.store.constants)
        seconds = (*np.max([summary.seconds for summary in summaries], 0).tolist(),)
        broken = dict(sorted(pair for summary in summaries for pair in summary.broken.items()))
        potentials = replace(
            bare, weight_keys=weight_keys, seconds=seconds, broken=broken, access=RemoteRows(shards)
        )
        _warn_of(potentials, shards)
    except BaseException:
        shards.close()
        raise
    return potentials, shards


def _warn_of(potentials: Potentials, shards: Shards) -> None:
    """A broken hard rule is told once, with the first shard's examples."""
    found = (warning for summary in shards.summaries[::-1] for warning in summary.warnings)
    for warning in {(warning.code, warning.place): warning for warning in found}.values():
        report(warning)
    forms = potentials.forms
    diagnosis.warn_of_rules(forms, dict(zip(forms, potentials.counts, strict=True)))


class RemoteRows(RowAccess):
    """The workers keep the rows until this is closed, or no longer referred to.

    It answers the soft question alone.
    """

    def __init__(self, shards: Shards) -> None:
        self._shards, self._summaries, self.workers = shards, shards.summaries, shards.count

    def answer(
        self, potentials: Potentials, question: Any, start: Start | None, run: Run
    ) -> tuple[Potentials, Any]:
        solving = question.options, potentials.problem, run.deadline, run.progress
        return potentials, self._shards.surviving(lambda: self._shards.solve(*solving))

    def holds_all_forces(self, solved: Solved) -> bool:
        return False

    def rows_with(self, solved: Solved, atoms: Sequence[GroundAtom]) -> Solved:
        return _holding(solved, self._fetch(solved, "rows_with", list(atoms)))

    def rows_in_conflict(self, solved: Solved) -> Solved:
        return _holding(solved, self._fetch(solved, "ray"))

    def counts(self, potentials: Potentials) -> tuple[int, ...]:
        return (*np.sum([summary.counts for summary in self._summaries], 0).tolist(),)

    def tallies(self, solved: Solved) -> Floats:
        return np.asarray(np.sum(self._fetch(solved, "tallies"), axis=0))

    def undetermined(self, potentials: Potentials) -> Indices:
        return np.flatnonzero(np.all([summary.undetermined for summary in self._summaries], 0))

    def require_all(self, action: str) -> NoReturn:
        refuse(action)

    def close(self) -> None:
        self._shards.close()

    def _fetch(self, solved: Any, name: str, *arguments: Any) -> list[Any]:
        if not self._shards.close.alive:
            raise OptionError(
                "this result is closed, so the workers no longer have its ground rules"
            )

        def fetch() -> list[Any]:
            if not self._shards.solved:  # A shard was lost, and its multipliers with it.
                options = solved.question.options
                if options.time_limit is not None:
                    steps = max(solved.solution.iterations, 1)
                    options = replace(options, time_limit=None, max_iterations=steps)
                self._shards.solve(options, solved.potentials.problem, Deadline(), silent)
            return self._shards.each(name, *arguments)

        return self._shards.surviving(fetch)


def _holding(solved: Any, fetched: list[SolvedRows]) -> Solved:
    """The same answer over just the fetched rows, which this process then holds."""
    rows = sorted((pair for shard in fetched for pair in shard), key=lambda pair: pair[0].rule)
    pieces = tuple(piece for piece, _ in rows)
    potentials = replace(solved.potentials, origins=pieces, access=RowAccess())
    y = Multipliers(potentials.problem, np.concatenate([np.zeros(0), *(y for _, y in rows)]))
    return Solved(potentials, solved.question, replace(solved.solution, multipliers=y), whole=False)
