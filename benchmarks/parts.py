"""The parts of the benchmark. Each measures one model, and returns what to record for it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import linqs
from benchmarks.processes import Record, Run, call, call_measured, psllite


@dataclass(frozen=True)
class Settings:
    with_linqs: bool
    linqs_limit: float | None
    solver_limit: float
    repeats: int


def _median(repeats: int, *arguments: object) -> Run:
    runs = sorted((psllite(*arguments) for _ in range(repeats)), key=lambda run: run.seconds)
    return runs[(len(runs) - 1) // 2]


def inference(config: Path, scratch: Path, settings: Settings) -> Record:
    folders = {"psllite": scratch / "psllite"}
    command = ("infer", config, "--json", "--output", folders["psllite"])
    psllite(*command)  # compiles the kernels, and brings the files into memory for both engines
    run = _median(settings.repeats, *command)
    report = json.loads(run.output)
    kept = {key: report[key] for key in ("status", "ground_rules", "gap")}
    record = {"psllite": run.record() | kept | {"stages": report["seconds"]}}
    if settings.with_linqs:
        integer_ids = call("scoring.has_integer_ids", config, "infer")
        record["linqs"] = linqs.infer(config, scratch / "linqs", integer_ids, settings.linqs_limit)
        if not record["linqs"]["stopped"]:
            folders["linqs"] = scratch / "linqs"
    for engine, scores in call("scoring.score_outputs", config, folders).items():
        record[engine] |= scores
    return record


def solvers(config: Path, scratch: Path, settings: Settings) -> Record:
    record = {}
    for name in ("osqp", "clarabel"):
        run = call_measured("references.solve_with", name, config, settings.solver_limit)
        stopped = {"seconds": settings.solver_limit, "stopped": True}
        record[name] = stopped if run.stopped else json.loads(run.output)
    return record


def learning(config: Path, scratch: Path, settings: Settings) -> Record:
    if not call("scoring.has_learn_split", config):
        return {}
    files = {"given": None, "psllite": scratch / "psllite.psl"}
    command = ("learn", config, "--output", files["psllite"])
    psllite(*command, "--steps", 1)  # compiles the kernels
    record = {"given": {}, "psllite": psllite(*command).record()}
    if settings.with_linqs:
        integer_ids = call("scoring.has_integer_ids", config, "learn")
        rules = scratch / "linqs.psl"
        record["linqs"] = linqs.learn(config, rules, integer_ids, settings.linqs_limit)
        if not record["linqs"]["stopped"]:
            files["linqs"] = rules
    for engine, metrics in call("scoring.score_rules", config, files).items():
        record[engine]["metrics"] = metrics
    return record


def updates(config: Path, scratch: Path, settings: Settings) -> Record:
    return dict(call("updates.time_updates", config, settings.repeats))


def threads(config: Path, scratch: Path, settings: Settings) -> Record:
    return dict(call("passes.by_threads", config))


def growth(config: Path, scratch: Path, settings: Settings) -> Record:
    run = call_measured("passes.by_size", config)
    return {**json.loads(run.output), "megabytes": run.megabytes}


PARTS: dict[str, Callable[[Path, Path, Settings], Record]] = {
    "inference": inference,
    "solvers": solvers,
    "learning": learning,
    "updates": updates,
    "threads": threads,
    "growth": growth,
}
