"""Synthetic crowds, and Dawid and Skene's EM written directly."""

from itertools import product

import numpy as np
from scipy.special import softmax

from psllite import Store

RULES = """
1.0 [A | W, T]: Says(W, I, A) -> !Label(I, T)
1.0 [T |]: !Label(I, T)
Label(I, +T) = 1 .
"""
VOTE = "1.0: Says(W, I, T) -> Label(I, T)"


def crowd(items=120, skills=(0.95, 0.9, 0.7, 0.4, 0.35, 0.35), classes=3, seed=0):
    """The true labels, and answers[worker, item]. A worker who errs picks the next class."""
    random = np.random.default_rng(seed)
    truth = random.choice(classes, items, p=softmax(-0.4 * np.arange(classes)))
    right = random.random((len(skills), items)) < np.c_[list(skills)]
    return truth, np.where(right, truth, (truth + 1) % classes)


def store_of(answers, classes="abc", words=None):
    store = Store()
    says = [(f"w{w}", f"i{i}", (words or classes)[a]) for (w, i), a in np.ndenumerate(answers)]
    store.observe("Says", says)
    store.target("Label", list(product([f"i{i}" for i in range(answers.shape[1])], classes)))
    return store


def dawid_skene(answers, steps):
    """confusion[worker, answer, label], the labels' shares, and each step's log likelihood."""
    said = np.eye(answers.max() + 1)[answers]
    beliefs, history = softmax(said.sum(axis=0), axis=1), []
    for _ in range(steps + 1):
        counts = np.einsum("wia,it->wat", said, beliefs) + 1e-12
        confusion, shares = counts / counts.sum(axis=1, keepdims=True), beliefs.mean(axis=0)
        joint = np.einsum("wia,wat->it", said, np.log(confusion)) + np.log(shares)
        beliefs = softmax(joint, axis=1)
        history.append(np.logaddexp.reduce(joint, axis=1).sum())
    return confusion, shares, history
