"""A small synthetic citation graph, for train.py: python generate.py DATA.npz"""

import sys

import numpy as np
from scipy.sparse import csr_array

PAPERS, TOPICS, WORDS = 300, 3, 60

random = np.random.default_rng(0)
labels = random.integers(0, TOPICS, PAPERS)
# Words say little of a paper's topic, and most citations stay within one.
typical = np.arange(WORDS) % TOPICS == labels[:, None]
words = csr_array(random.random((PAPERS, WORDS)) < np.where(typical, 0.16, 0.08), dtype="f")
links = random.random((PAPERS, PAPERS)) < np.where(labels == labels[:, None], 0.05, 0.003)
np.savez(
    sys.argv[1],
    data=words.data,
    indices=words.indices,
    indptr=words.indptr,
    shape=words.shape,
    labels=labels,
    edges=np.argwhere(np.triu(links, 1)),
    train=np.arange(30),
    validation=np.arange(30, 90),
    test=np.arange(90, PAPERS),
)
