"""Linking benchmarks: python -m benchmarks.linking FOLDER EXPERIMENT [METHOD...]

FOLDER holds the corpora as NAME.jsonl, with the recorded output of eight linkers.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from psllite._util.bundled import bundled
from psllite.experts.linking import Document, evaluate, read_corpus
from psllite.experts.linking.annotator import METHODS
from psllite.experts.linking.kernels import DEFAULT

MIXED = ("derczynski", "kore50", "newsfair", "reuters128", "spotlight", "wikifair")
SETTINGS: dict[str, dict[str, Any]] = {
    "eight": {},
    "three": {"linkers": ["ambiverse", "spotlight", "wat"]},
    "budget": {"budget": (2, 4)},
}
# Each is a paragraph of ep_rules/linking.psl, under a comment that begins with its name.
FAMILIES = ("Votes", "Silence", "Locality", "Form", "Overlap", "Coherence")


def ablate(name: str, documents: list[Document], **options: Any) -> None:
    row = evaluate(documents, methods=["psl"], folds=2, **options).methods["psl"]
    before, after = row.trust["link", "before"], row.trust["link", "after"]
    figures = f"F1 {row.score.f1:.3f}  AUC before {before.auc:.3f}  after {after.auc:.3f}"
    print(f"{name:20} {figures}", flush=True)


def ablate_rules(documents: list[Document], workers: int) -> None:
    paragraphs = (bundled("ep_rules") / "linking.psl").read_text("utf-8").split("\n\n")
    ablate("default", documents, workers=workers)
    with tempfile.TemporaryDirectory() as folder:
        for family in FAMILIES:
            kept = [part for part in paragraphs if not part.startswith(f"# {family}")]
            assert len(kept) == len(paragraphs) - 1
            path = Path(folder, "rules.psl")
            path.write_text("\n\n".join(kept), "utf-8")
            ablate(f"without {family}", documents, rules=path, workers=workers)


def ablate_kernels(documents: list[Document], embeddings: str | None, workers: int) -> None:
    run = partial(ablate, documents=documents, workers=workers)
    run("no kernel", kernels=[])
    for kernel in (*DEFAULT, "pos", "pos-profile"):
        run(f"only {kernel}", kernels=[kernel])
    if embeddings:
        run("only embedding", kernels=[], embeddings=embeddings)
        run("all eight", pos=True, embeddings=embeddings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("experiment", choices=[*SETTINGS, "transfer", "rules", "kernels"])
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--embeddings", help="a model, for the embedding kernel")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()

    def read(*names: str) -> list[Document]:
        return read_corpus(*(arguments.folder / f"{name}.jsonl" for name in names))

    options = {"methods": arguments.methods, "workers": arguments.workers}
    began = time.perf_counter()
    if arguments.experiment == "rules":
        ablate_rules(read(*MIXED), arguments.workers)
    elif arguments.experiment == "kernels":
        ablate_kernels(read(*MIXED), arguments.embeddings, arguments.workers)
    elif arguments.experiment == "transfer":
        print(evaluate(read("derczynski"), test=read("spotlight"), **options))
    else:
        print(
            evaluate(
                read(*MIXED), folds=arguments.folds, **options, **SETTINGS[arguments.experiment]
            )
        )
    print(f"{time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()
