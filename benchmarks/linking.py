"""The figures of docs/linking.md: python benchmarks/linking.py FOLDER EXPERIMENT [METHOD...]

FOLDER holds the corpora as NAME.jsonl, with the recorded output of eight linkers.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

from psllite.experts.linking import Document, evaluate, read_corpus
from psllite.experts.linking.kernels import DEFAULT
from psllite.experts.linking.methods import METHODS
from psllite.files.bundled import bundled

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


def ablate_rules(documents: list[Document]) -> None:
    paragraphs = (bundled("ep_rules") / "linking.psl").read_text("utf-8").split("\n\n")
    ablate("default", documents)
    with tempfile.TemporaryDirectory() as folder:
        for family in FAMILIES:
            kept = [part for part in paragraphs if not part.startswith(f"// {family}")]
            assert len(kept) == len(paragraphs) - 1
            path = Path(folder, "rules.psl")
            path.write_text("\n\n".join(kept), "utf-8")
            ablate(f"without {family}", documents, rules=path)


def ablate_kernels(documents: list[Document], embeddings: str | None) -> None:
    ablate("no kernel", documents, kernels=[])
    for kernel in (*DEFAULT, "pos", "pos-profile"):
        ablate(f"only {kernel}", documents, kernels=[kernel])
    if embeddings:
        ablate("only embedding", documents, kernels=[], embeddings=embeddings)
        ablate("all eight", documents, pos=True, embeddings=embeddings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("experiment", choices=[*SETTINGS, "transfer", "rules", "kernels"])
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--embeddings", help="a model, for the embedding kernel")
    arguments = parser.parse_args()

    def read(*names: str) -> list[Document]:
        return read_corpus(*(arguments.folder / f"{name}.jsonl" for name in names))

    began = time.perf_counter()
    if arguments.experiment == "rules":
        ablate_rules(read(*MIXED))
    elif arguments.experiment == "kernels":
        ablate_kernels(read(*MIXED), arguments.embeddings)
    elif arguments.experiment == "transfer":
        print(evaluate(read("derczynski"), test=read("spotlight"), methods=arguments.methods))
    else:
        print(evaluate(read(*MIXED), methods=arguments.methods, **SETTINGS[arguments.experiment]))
    print(f"{time.perf_counter() - began:.0f} s, and {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
