"""Runs LINQS PSL: the jar in the pslpython package, as a Java process at default settings."""

import importlib.util
import json
import re
import shutil
from pathlib import Path
from typing import Any

from benchmarks.processes import ProcessError, Record, Run, run

_LOG_LINE = re.compile(r"^(\d+) \[main\] INFO .*? - (.*)$", re.MULTILINE)
# The first log line with each text ends a stage; its stamp is milliseconds since Java started.
_STAGE_ENDS = {
    "load": "Grounding out model",
    "ground": "Beginning inference",
    "solve": "Inference complete",
}


def jar() -> Path | None:
    """The jar, if pslpython and Java are both installed."""
    package = importlib.util.find_spec("pslpython")
    if package is None or package.origin is None or shutil.which("java") is None:
        return None
    return Path(package.origin).parent / "psl-runtime.jar"


def infer(config: Path, output: Path, integer_ids: bool, limit: float | None) -> Record:
    options = {"runtime.inference.output.results.dir": str(output)}
    done = _run(config, output.with_suffix(".json"), "inference", options, integer_ids, limit)
    lines = _LOG_LINE.findall(done.output)
    stages, before = {}, 0.0
    for stage, text in _STAGE_ENDS.items():
        for stamp in [int(stamp) / 1000 for stamp, line in lines if line.startswith(text)][:1]:
            stages[stage], before = stamp - before, stamp
    return done.record() | {"stages": stages}


def learn(config: Path, output: Path, integer_ids: bool, limit: float | None) -> Record:
    """Learn with the default learner, and write the rules to ``output``."""
    done = _run(config, output.with_suffix(".json"), "learn", {}, integer_ids, limit)
    if not done.stopped:
        start = re.search(r"^\{$", done.output, re.MULTILINE)
        if start is None:
            raise ProcessError(f"LINQS PSL printed no rules: {done.output[-600:]}")
        rules = json.JSONDecoder().raw_decode(done.output, start.start())[0]["rules"]
        output.write_text("".join(f"{rule['text']}\n" for rule in rules), "utf-8")
    return done.record()


def _run(
    config: Path, copy: Path, phase: str, options: Record, integer_ids: bool, limit: float | None
) -> Run:
    """Run one phase, from a copy of the config with these options and absolute paths."""
    document = _read(config)
    for section in (document, *(document.get(name) or {} for name in ("learn", "infer"))):
        if isinstance(section.get("rules"), str):
            section["rules"] = str(config.parent / section["rules"])
    for predicate in document.get("predicates", {}).values():
        for partition in predicate.keys() & {"observations", "targets", "truth"}:
            predicate[partition] = _absolute(predicate[partition], config.parent)
    phases = {f"runtime.{name}": name == phase for name in ("learn", "inference")}
    given = document.get("options", {})
    document["options"] = {"runtime.db.intids": integer_ids} | given | phases | options
    copy.write_text(json.dumps(document), "utf-8")
    return run(["java", "-cp", str(jar()), "org.linqs.psl.runtime.Runtime", str(copy)], limit)


def _read(config: Path) -> Any:
    import json5
    import yaml

    text = config.read_text("utf-8-sig")
    return json5.loads(text) if config.suffix == ".json" else yaml.safe_load(text)


def _absolute(entries: Any, folder: Path) -> Any:
    if isinstance(entries, dict):
        return {phase: _absolute(part, folder) for phase, part in entries.items()}
    return [str(folder / entry) if isinstance(entry, str) else entry for entry in entries]
