"""The paper's six kernels, and two more that compare mentions exactly."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from psllite._util.checks import check_choice
from psllite.embeddings import load_embedder
from psllite.errors import OptionError
from psllite.experts.kernels import Kernel
from psllite.experts.linking import features
from psllite.experts.linking.tagger import load_tagger, tag_profile

DEFAULT = ("minhash", "length", "tags", "shape", "text")
POS = ("pos", "pos-profile")
KERNELS = (*DEFAULT, *POS, "embedding")


def kernel_names(
    kernels: Iterable[str] | None, pos: bool, embeddings: str | None
) -> tuple[str, ...]:
    """The chosen kernels, in a fixed order."""
    names = {*(DEFAULT if kernels is None else [kernels] if isinstance(kernels, str) else kernels)}
    names.update(POS if pos else (), ["embedding"] if embeddings else ())
    for name in sorted(names, key=str):
        check_choice("kernel", name, KERNELS)
    if "embedding" in names and not embeddings:
        raise OptionError("the embedding kernel needs a model: name one with embeddings")
    return tuple(name for name in KERNELS if name in names)


def left_out(names: Sequence[str]) -> tuple[str, ...]:
    """The optional kernels that are not among these."""
    return tuple(name for name in (*POS, "embedding") if name not in names)


def kernel_note(names: Sequence[str]) -> str:
    note, missing = f"Kernels: {', '.join(names) or 'none'}.", ", ".join(left_out(names))
    return f"{note} Optional kernels left out: {missing}." if missing else note


def make_kernels(names: Sequence[str], embeddings: str | None) -> list[Kernel]:
    """Kernels on states that have a ``text``, and on candidates that are spans of it."""
    if set(names) & set(POS):
        load_tagger()
    known = [
        _on_mention("minhash", features.minhash, "minhash"),
        Kernel("length", lambda state: len(state.text), "ratio"),
        Kernel("tags", lambda state: state.text.count("#") + state.text.count("@"), "ratio"),
        _on_mention("shape", features.shape, "same"),
        # Few mentions recur at all, so two of the same text already say much.
        _on_mention("text", str.casefold, "same", saturation=2),
        Kernel("pos", lambda state, span: tag_profile(state.text, span), "cosine", on="candidate"),
        Kernel("pos-profile", lambda state: tag_profile(state.text), "cosine"),
    ]
    if embeddings:
        known.append(_on_mention("embedding", load_embedder(embeddings).embed, "cosine"))
    return [kernel for kernel in known if kernel.name in names]


def _on_mention(
    name: str, describe: Callable[[str], Any], similarity: str, saturation: float | None = None
) -> Kernel:
    return Kernel(
        name,
        lambda state, span: describe(state.text[span[0] : span[1]]),
        similarity,
        on="candidate",
        saturation=saturation,
    )
