"""Putting the report's parts together."""

import html
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from psllite._util.arrays import Floats
from psllite._util.atomic import write_atomically
from psllite._util.display import clip, counted, html_table
from psllite.analysis.conflict import Conflict
from psllite.analysis.probabilities import ProbabilityTable
from psllite.analysis.report import charts, graph
from psllite.analysis.report.atoms import atom_data
from psllite.analysis.summary import summarize, without_noise
from psllite.grounding import Potentials
from psllite.language import Definition, Rule, rule_label
from psllite.problem import Outcome
from psllite.questions import Solved

Scores = Mapping[str, Mapping[str, float]]

_MOST_HISTOGRAMS = 24
_MOST_TABLES = 24
_MOST_CONDITIONS = 200


def write_report(
    solved: Solved, conflict: Conflict | None, violation: float | None, path: Path, scores: Scores
) -> None:
    """An infeasible model's report has its conflict, and none of its meaningless values."""
    potentials, solution = solved.potentials, solved.solution
    convergence = charts.convergence(solved.question.history(solution))
    figures = [convergence, graph.draw(potentials)]
    if conflict is not None:
        verdict, atoms = f'<section id="conflict">{conflict._repr_html_()}</section>', ""
    else:
        truth = potentials.truth()
        verdict = _cautions(solved) + _metrics(scores)
        figures = _histograms(potentials, solution, truth) + figures
        data = atom_data(solved, truth)
        atoms = Template(_asset("atoms.html")).substitute(data=data, script=_asset("report.js"))
    page = Template(_asset("page.html")).substitute(
        title=html.escape(_title(potentials)),
        style=_asset("report.css"),
        status=solution.status,
        facts=_facts(solved, violation),
        verdict=verdict,
        figures="".join(figures),
        rules=summarize(solved)._repr_html_(),
        tables=_probabilities(potentials.program.rules),
        atoms=atoms,
    )
    with write_atomically(path, "wb") as file:
        file.write(page.encode(errors="replace"))  # the name of a file need not be Unicode


def _asset(name: str) -> str:
    return files("psllite.analysis.report").joinpath(name).read_text(encoding="utf-8")


def _title(potentials: Potentials) -> str:
    """The name of the rules' file, without the folders of the machine that it was on."""
    sources = (rule.location.source for rule in potentials.program.rules if rule.location)
    name = next((Path(source).name for source in sources if not source.startswith("<")), None)
    return f"psllite report: {name}" if name else "psllite report"


def _facts(solved: Solved, violation: float | None) -> str:
    potentials, solution, facts = solved.potentials, solved.solution, {}
    objective, gap, *_ = solved.certificate
    if objective is not None:
        facts = {
            "objective": f"{without_noise(objective, potentials.program.rules):.8g}",
            "relative gap": f"{gap:.1e}",
            "worst hard violation": f"{violation:.1e}",
        }
    elif not solved.refusal:
        facts = {"accuracy": solved.question.verdict(solution)}
    facts |= {
        "ground rules": f"{len(potentials):,}",
        "targets": f"{len(solution.values):,}",
        f"iterations ({solution.solver})": f"{solution.iterations:,}",
    }
    return "".join(f"<div><dt>{name}</dt><dd>{fact}</dd></div>" for name, fact in facts.items())


def _cautions(solved: Solved) -> str:
    potentials = solved.potentials
    notes = [potentials.omission] if potentials.omission else []
    if caution := solved.question.caution(solved.solution):
        notes.append(f"{caution.capitalize()}.")
    if count := len(potentials.undetermined):
        example = clip(potentials.atom(potentials.undetermined[0]))
        targets = f"{counted(count, 'target')}, such as {example}"
        notes.append(
            f"In no ground rule, so given the value {solved.question.idle_value}: {targets}."
        )
    lazy = potentials.lazy.rules
    rules = enumerate(zip(potentials.program.rules, potentials.counts, strict=True))
    if empty := [
        rule.name or str(at)
        for at, (rule, count) in rules
        if not (count or at in lazy or isinstance(rule, Definition))
    ]:
        notes.append(clip(f"No ground rules: rule {', '.join(empty)}."))
    return "".join(f'<p class="caution">{html.escape(note)}</p>' for note in notes)


def _metrics(scores: Scores) -> str:
    """Predicates share a table if they have the same metrics."""
    rows: dict[tuple[str, ...], list[list[object]]] = {}
    for predicate, metrics in scores.items():
        rows.setdefault(tuple(metrics), []).append([predicate, *metrics.values()])
    tables = "".join(html_table(["predicate", *names], own) for names, own in rows.items())
    return tables and f'<section id="metrics"><h2>Metrics</h2>{tables}</section>'


def _probabilities(rules: Sequence[Rule]) -> str:
    tables: list[str] = []
    for index, rule in enumerate(rules):
        if rule.given is not None and rule.weights and len(tables) < _MOST_TABLES:
            title, header, rows = ProbabilityTable(rule).layout(most=_MOST_CONDITIONS)
            table = html_table(header, rows, f"{rule_label(index, rule)}: {title}")
            tables.append(f'<div class="scroll">{table}</div>')
    body = "".join(tables)
    return body and f'<section id="probabilities"><h2>Probabilities</h2>{body}</section>'


def _histograms(potentials: Potentials, solution: Outcome, truth: Floats) -> list[str]:
    spans = list(potentials.columns.items())
    figures = [
        charts.histogram(potentials.catalog.listings[key].name, solution.values[span], truth[span])
        for key, span in spans[:_MOST_HISTOGRAMS]
    ]
    if hidden := len(spans) - len(figures):
        figures.append(f"<p>Not drawn: {counted(hidden, 'more predicate')}.</p>")
    return figures
