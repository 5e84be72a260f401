"""Embeddings of mentions from a transformer in ONNX form that the user names."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from psllite._util.arrays import Floats
from psllite._util.extras import import_extra
from psllite.errors import OptionError

_MAX_TOKENS = 64
_PURPOSE = "The embedding kernel"


class Embedder:
    """The mean of a model's token vectors, of length 1.

    ``model`` is a folder, or a name on the Hugging Face Hub, that holds ``tokenizer.json`` and
    ``onnx/model.onnx`` or ``model.onnx``.
    """

    def __init__(self, model: str) -> None:
        runtime = import_extra("onnxruntime", "embeddings", _PURPOSE)
        tokenizers = import_extra("tokenizers", "embeddings", _PURPOSE)
        vocabulary = _find(model, "tokenizer.json")
        network = _find(model, "onnx/model.onnx", "model.onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # a mention is too short to share out
        try:
            tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
            # From tokenizers 1.0 on, only a compiled tokenizer encodes.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
            self._session = runtime.InferenceSession(network, options, ["CPUExecutionProvider"])
        except Exception as error:  # both libraries raise plain Exceptions
            raise OptionError(f"cannot load the embedding model {model!r}: {error}") from None
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self.embed = lru_cache(maxsize=2**16)(self._embed)

    def _embed(self, text: str) -> Floats:
        encoding = self._tokenizer.encode(text.encode(errors="replace").decode())
        ids = np.array(encoding.ids, np.int64)[np.array(encoding.attention_mask, bool)]
        ids = ids[None, :_MAX_TOKENS]
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        vectors = np.asarray(self._session.run(None, feed)[0][0], np.float64)
        mean = np.atleast_2d(vectors).mean(axis=0)
        return np.asarray(mean / (np.linalg.norm(mean) or 1.0))


@lru_cache(maxsize=2)
def load_embedder(model: str) -> Embedder:
    """One embedder for all folds, so that a mention is embedded once."""
    return Embedder(model)


def _find(model: str, *names: str) -> str:
    cause = "there is no such file"
    for name in names:
        if Path(model).is_dir():
            if Path(model, name).is_file():
                return str(Path(model, name))
            continue
        hub = import_extra("huggingface_hub", "embeddings", _PURPOSE)
        try:
            return str(hub.hf_hub_download(model, name))
        except Exception as error:  # the hub's errors share no parent with its HTTP client's
            cause = str(error).strip().partition("\n")[0]
    raise OptionError(f"cannot get {' or '.join(names)} of the embedding model {model!r}: {cause}")
