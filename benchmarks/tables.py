"""Results as Markdown tables, and growth as a plot."""

import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.processes import Record

Row = dict[str, str]

_STAGES = ("load", "ground", "solve")
# Smaller models measure start-up more than speed, so they are left out of the mean.
_LARGE = 100_000


def _number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 10**digits - 1 else f"{value:.{digits}g}"


def _bound(run: Record) -> str:
    return "at least " if run.get("stopped") else ""


def _figure(run: Record, key: str) -> str:
    return _bound(run) + _number(run.get(key))


def _speed_up(slow: Record, fast: Record) -> str:
    return f"{_bound(slow)}{_number(slow['seconds'] / fast['seconds'])}×" if slow else ""


def _answer(run: Record) -> str:
    if "objective" not in run:
        return ""
    return f"{run['objective']:.7g} ({run['violation']:.1g})"


def _stages(run: Record) -> str:
    stages = run.get("stages", {})
    return " + ".join(_number(stages[stage], 2) for stage in _STAGES if stage in stages)


def _speed(record: Record) -> Iterator[Row]:
    ours, theirs = record["psllite"], record.get("linqs", {})
    yield {
        "Ground rules": f"{ours['ground_rules']:,}",
        "psllite s": _figure(ours, "seconds"),
        "LINQS s": _figure(theirs, "seconds"),
        "Speed-up": _speed_up(theirs, ours),
        "psllite MB": _figure(ours, "megabytes"),
        "LINQS MB": _figure(theirs, "megabytes"),
    }


def _quality(record: Record) -> Iterator[Row]:
    ours, theirs = record["psllite"], record.get("linqs", {})
    yield {
        "psllite load + ground + solve s": _stages(ours),
        "LINQS load + ground + solve s": _stages(theirs),
        "psllite objective (violation)": _answer(ours),
        "LINQS objective (violation)": _answer(theirs),
    }


def _solvers(record: Record) -> Iterator[Row]:
    row = {}
    for title, run in (("OSQP", record["osqp"]), ("Clarabel", record["clarabel"])):
        status = run.get("status", "solved")
        row[f"{title} s"] = _figure(run, "seconds") + ("" if status == "solved" else f", {status}")
        row[f"{title} objective (violation)"] = _answer(run)
    yield row


def _learning(record: Record) -> Iterator[Row]:
    ours, theirs = record["psllite"], record.get("linqs", {})

    def scores(run: Record) -> str:
        return ", ".join(f"{value:.4f}" for _, value in run.get("metrics", ()))

    yield {
        "Metric": ", ".join(name for name, _ in ours["metrics"]),
        "Given weights": scores(record["given"]),
        "psllite": scores(ours),
        "LINQS": scores(theirs),
        "psllite s": _figure(ours, "seconds"),
        "LINQS s": _figure(theirs, "seconds"),
        "Speed-up": _speed_up(theirs, ours),
    }


def _updates(record: Record) -> Iterator[Row]:
    for change, run in record.items():
        yield {
            "Change": change,
            "Update s": _number(run["seconds"]),
            "First update s": _number(run["first_seconds"]),
            "Fresh s": _number(run["fresh_seconds"]),
            "Speed-up": _speed_up({"seconds": run["fresh_seconds"]}, run),
            "Largest difference": _number(run["difference"], 2),
        }


def _threads(record: Record) -> Iterator[Row]:
    if "2" in record:
        one, two = record["1"], record["2"]
        yield {
            "ms a pass, one thread": _number(1000 * one),
            "ms a pass, two threads": _number(1000 * two),
            "Speed-up": f"{one / two:.2f}×",
        }


def _growth(record: Record) -> Iterator[Row]:
    yield {
        "Ground rules": f"{record['ground_rules']:,}",
        "Load and ground s": _number(record["ground_seconds"]),
        "ms a pass": _number(1000 * record["pass_seconds"]),
        "Peak MB": _number(record["megabytes"]),
        "Bytes a ground rule": _number(1e6 * record["megabytes"] / record["ground_rules"]),
    }


_TABLES: list[tuple[str, str, Callable[[Record], Iterator[Row]]]] = [
    ("Inference: time and memory", "inference", _speed),
    ("Inference: stages and answers", "inference", _quality),
    ("General solvers", "solvers", _solvers),
    ("Learning", "learning", _learning),
    ("Updates", "updates", _updates),
    ("Threads", "threads", _threads),
    ("Growth", "growth", _growth),
]


def _mean_speed_ups(results: Record) -> Iterator[str]:
    for kind, synthetic in (("workloads", False), ("generated models", True)):
        pairs = [
            (record["linqs"], record["psllite"])
            for name, record in results.get("inference", {}).items()
            if "linqs" in record
            and record["psllite"]["ground_rules"] >= _LARGE
            and (name in results.get("generated", ())) == synthetic
        ]
        if pairs:
            mean = statistics.geometric_mean(
                slow["seconds"] / fast["seconds"] for slow, fast in pairs
            )
            yield (
                f"Geometric mean speed-up on the {len(pairs)} {kind} of {_LARGE:,} ground rules "
                f"or more: {max(_bound(slow) for slow, _ in pairs)}{mean:.1f}×."
            )


def markdown(results: Record) -> str:
    sections = []
    for title, part, rows_of in _TABLES:
        rows = [
            {"Model": name} | row
            for name, record in results.get(part, {}).items()
            for row in rows_of(record)
        ]
        if rows:
            header = [column for column in rows[0] if any(row[column] for row in rows)]
            rule = ["---", *["---:"] * (len(header) - 1)]
            lines = [header, rule, *([row[column] for column in header] for row in rows)]
            sections += [f"### {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        if rows_of is _speed:
            sections += _mean_speed_ups(results)
    if "machine" in results:
        sections.append("; ".join(f"{key} {value}" for key, value in results["machine"].items()))
    return "\n\n".join(sections)


def plot_growth(results: Record, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    series: dict[str, list[Record]] = {}
    for name, record in sorted(results["growth"].items(), key=lambda item: item[1]["ground_rules"]):
        series.setdefault(name.partition(" ")[0], []).append(record)
    panels = (("pass_seconds", "seconds a pass"), ("megabytes", "peak memory, MB"))
    for axes, (key, label) in zip(figure.subplots(1, 2), panels, strict=True):
        for name, records in series.items():
            sizes, values = ([record[k] for record in records] for k in ("ground_rules", key))
            axes.loglog(sizes, values, "o-", label=f"{name} (synthetic)")
        proportional = [values[-1] * size / sizes[-1] for size in sizes]
        axes.loglog(sizes, proportional, ":", color="grey", label="in proportion")
        axes.set(xlabel="ground rules", ylabel=label)
        axes.tick_params(which="minor", labelbottom=False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=130)
