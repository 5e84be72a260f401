"""Entity linking as an expert process: combine several linkers into a better one."""

from psllite.experts.linking.annotator import Annotator, train
from psllite.experts.linking.comparison import Comparison
from psllite.experts.linking.documents import Document, Mention
from psllite.experts.linking.experiment import evaluate
from psllite.experts.linking.files import read_corpus
from psllite.experts.linking.linkers import Linker
from psllite.experts.linking.services import NifService, Spotlight

__all__ = [
    "Annotator",
    "Comparison",
    "Document",
    "Linker",
    "Mention",
    "NifService",
    "Spotlight",
    "evaluate",
    "read_corpus",
    "train",
]
