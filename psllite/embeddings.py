"""Vectors of texts and of words in context, from a transformer in ONNX form that the user names."""

import hashlib
import json
import mmap
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psllite._util.arrays import Floats
from psllite._util.extras import import_extra
from psllite.errors import OptionError

Matrix = NDArray[np.float32]

_TEXT_PIECES = 64
_WINDOW = 128
_INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}
# These count positions from the one after their padding's.
_LIKE_ROBERTA = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")


_PURPOSE = "An embedding model"
# A tensor's external_data entry as protobuf writes it: the key "location", then the value's length.
_SIDE_FILE = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class Embedder:
    """``model`` is a folder, or a name on the Hugging Face Hub, that holds ``tokenizer.json`` and
    ``onnx/model.onnx`` or ``model.onnx``. ``threads=0`` uses every core.
    """

    def __init__(self, model: str, threads: int = 1) -> None:
        self._model, self._threads = model, threads
        self._vocabulary = _find(model, "tokenizer.json")[1]
        name, self._network = _find(model, "onnx/model.onnx", "model.onnx")
        beside = PurePosixPath(name).parent
        self._side_files = [
            _find(model, str(beside / side))[1] for side in _side_files(self._network, model)
        ]
        self.embed = lru_cache(maxsize=2**16)(self._embed)
        self._pieces = lru_cache(maxsize=2**16)(self._encode)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the tokenizer or any weight."""
        digest = hashlib.sha256()
        for path in (self._vocabulary, self._network, *self._side_files):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:32]

    def _embed(self, text: str) -> Floats:
        """The mean of a short text's token vectors, of length 1."""
        vectors = self._run(self._encode(text, special=True)[:_TEXT_PIECES])
        mean = np.atleast_2d(vectors).mean(axis=0, dtype=np.float64)
        return np.asarray(mean / (np.linalg.norm(mean) or 1.0))

    def embed_words(self, words: Sequence[str]) -> Matrix:
        """For each word of a sentence, the mean of its pieces' vectors, of length 1.

        A word without pieces, such as a control character, gets zeros.
        """
        # The space is part of a word's first piece for tokenizers such as RoBERTa's.
        pieces = [self._pieces(f" {word}") for word in words]
        ids = [piece for word in pieces for piece in word]
        vectors = np.concatenate(list(self._in_windows(ids)))
        sums = np.zeros((len(words), vectors.shape[1]), np.float32)
        np.add.at(sums, np.repeat(np.arange(len(words)), list(map(len, pieces))), vectors)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return np.asarray(sums / np.where(lengths > 0, lengths, 1), np.float32)

    def _in_windows(self, ids: list[int]) -> Iterator[Matrix]:
        """The pieces' vectors in order. Windows overlap, so each has context on both sides."""
        before, after = self._frame
        positions = self._config.get("max_position_embeddings", _WINDOW + self._first_position)
        size = min(_WINDOW, positions - self._first_position) - len(before) - len(after)
        done, margin = 0, size // 6
        while True:
            start = max(0, min(done - margin, len(ids) - size))
            framed = [*before, *ids[start : start + size], *after]
            vectors = self._run(framed)
            if vectors.ndim != 2 or len(vectors) != len(framed):
                raise OptionError(
                    f"the embedding model {self._model!r} has no vector for each word"
                )
            stop = len(ids) if start + size >= len(ids) else start + size - margin
            yield vectors[len(before) + done - start : len(before) + stop - start]
            if (done := stop) == len(ids):
                return

    def _encode(self, text: str, special: bool = False) -> list[int]:
        text = text.encode(errors="replace").decode()
        return list(self._tokenizer.encode(text, add_special_tokens=special).ids)

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """The special tokens before and after a text, such as [CLS] and [SEP]."""
        framed, bare = self._encode("a", special=True), self._encode("a")
        start = next(at for at in range(len(framed) + 1) if framed[at : at + len(bare)] == bare)
        return framed[:start], framed[start + len(bare) :]

    def _run(self, pieces: list[int]) -> Matrix:
        """The first output that has a vector for each piece, or else the first."""
        session, ids = self._session, np.array([pieces], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed: dict[str, Any] = {}
        for entry in session.get_inputs():
            if entry.name == "position_ids":
                known[entry.name] = self._first_position + np.arange(ids.size)[None]
            values = known.get(entry.name, np.zeros_like(ids))
            feed[entry.name] = values.astype(_INTEGERS.get(entry.type, np.float32))
        try:
            outputs = session.run(None, feed)
        except Exception as error:  # onnxruntime raises plain Exceptions
            raise OptionError(f"cannot run the embedding model {self._model!r}: {error}") from None
        return np.asarray(
            next((one for one in outputs if one.ndim == 3), outputs[0])[0], np.float32
        )

    @cached_property
    def _first_position(self) -> int:
        is_shifted = self._config.get("model_type") in _LIKE_ROBERTA
        return int(self._config.get("pad_token_id", 1)) + 1 if is_shifted else 0

    @cached_property
    def _config(self) -> dict[str, Any]:
        try:
            path = _find(self._model, "config.json")[1]
        except OptionError:
            return {}
        return self._loaded(lambda: dict(json.loads(path.read_bytes())))

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizers = import_extra("tokenizers", "embeddings", _PURPOSE)

        def load() -> Any:
            whole = json.loads(self._vocabulary.read_bytes())
            whole |= {"truncation": None, "padding": None}
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(whole))
            # From tokenizers 1.0 on, only a compiled tokenizer encodes.
            return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

        return self._loaded(load)

    @cached_property
    def _session(self) -> Any:
        runtime = import_extra("onnxruntime", "embeddings", _PURPOSE)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # its errors are raised too
        path, providers = str(self._network), ["CPUExecutionProvider"]
        return self._loaded(lambda: runtime.InferenceSession(path, options, providers))

    def _loaded(self, load: Any) -> Any:
        try:
            return load()
        except Exception as error:  # both libraries raise plain Exceptions
            raise OptionError(f"cannot load the embedding model {self._model!r}: {error}") from None


@lru_cache(maxsize=2)
def load_embedder(model: str) -> Embedder:
    """One embedder for all folds, so that a text is embedded once. It is tried at once."""
    embedder = Embedder(model)
    embedder.embed("a")
    return embedder


def _side_files(network: Path, model: str) -> list[str]:
    """The files, beside the network's own, in which it keeps weights."""
    if not network.stat().st_size:
        return []
    with network.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = {data[at.end() : at.end() + ord(at[1])] for at in _SIDE_FILE.finditer(data)}
    names = sorted(name.decode(errors="replace") for name in found)
    for name in map(PurePosixPath, names):
        if name.is_absolute() or ".." in name.parts:
            raise OptionError(f"the embedding model {model!r} names {name}, outside its folder")
    return names


def _find(model: str, *names: str) -> tuple[str, Path]:
    """The first of these files that the model has: its name, and where it is on disk."""
    cause = "there is no such file"
    if Path(model).is_dir():
        for name in names:
            if Path(model, name).is_file():
                return name, Path(model, name)
    else:
        hub = import_extra("huggingface_hub", "embeddings", _PURPOSE)
        # What is on disk comes first, so that a model stays the same, and works offline.
        for on_disk, name in ((on_disk, name) for on_disk in (True, False) for name in names):
            try:
                return name, Path(hub.hf_hub_download(model, name, local_files_only=on_disk))
            except Exception as error:  # the hub's errors share no parent with its HTTP client's
                cause = str(error).strip().partition("\n")[0]
    raise OptionError(f"cannot get {' or '.join(names)} of the embedding model {model!r}: {cause}")
