"""Structures by enumeration, and their SVM as a quadratic program with every constraint listed."""

from itertools import product

import numpy as np

from tests.oracles import dense, quadratic_program


class Enumerated:
    """A subclass gives `outputs` and `joint_feature`."""

    def loss(self, y, other):
        return float(np.sum(np.asarray(y) != np.asarray(other)))

    def inference(self, x, w):
        return max(self.outputs(x), key=lambda other: self.value(x, other, w))

    def loss_augmented_inference(self, x, y, w):
        return max(self.outputs(x), key=lambda o: self.loss(y, o) + self.value(x, o, w))

    def slack_rescaled_inference(self, x, y, w):
        own = self.value(x, y, w)
        return max(self.outputs(x), key=lambda o: self.loss(y, o) * (1 + self.value(x, o, w) - own))

    def value(self, x, y, w):
        return dense(self.joint_feature(x, y)).ravel() @ w


class Tags(Enumerated):
    def __init__(self, labels, bias=1.0, transitions=True):
        self.labels, self.bias, self.transitions = labels, bias, transitions

    def outputs(self, x):
        return product(range(self.labels), repeat=len(x))

    def joint_feature(self, x, y):
        marks = np.eye(self.labels)[list(y)]
        links = marks[:-1].T @ marks[1:] * self.transitions
        return np.concatenate([(marks.T @ x).ravel(), marks.sum(axis=0) * self.bias, links.ravel()])


class Classes(Enumerated):
    def __init__(self, costs):
        self.costs = costs

    def outputs(self, x):
        return range(len(self.costs))

    def joint_feature(self, x, y):
        return np.outer(np.arange(len(self.costs)) == y, x)

    def loss(self, y, other):
        return self.costs[y][other]


class Sets(Enumerated):
    def __init__(self, linked):
        self.linked = np.triu(linked, 1)

    def outputs(self, x):
        return product((0, 1), repeat=len(self.linked))

    def joint_feature(self, x, y):
        return np.concatenate([np.outer(y, x).ravel(), y, (np.outer(y, y) * self.linked).ravel()])


def constraints(structure, x, y, rescaling):
    outputs = list(structure.outputs(x))
    losses = np.array([structure.loss(y, other) for other in outputs], float)
    own = dense(structure.joint_feature(x, y)).ravel()
    psi = own - np.array([dense(structure.joint_feature(x, other)).ravel() for other in outputs])
    return losses, psi * (losses[:, None] if rescaling == "slack" else 1)


def objective(structure, X, y, cost, w, rescaling="margin"):
    every = (constraints(structure, x, own, rescaling) for x, own in zip(X, y, strict=True))
    return w @ w / 2 + np.sum(cost * np.array([(losses - psi @ w).max() for losses, psi in every]))


def minimum(structure, X, y, cost, rescaling="margin"):
    losses, psi = zip(
        *(constraints(structure, *pair, rescaling) for pair in zip(X, y, strict=True)), strict=True
    )
    size, slacks = psi[0].shape[1], np.eye(len(y)).repeat([len(part) for part in losses], axis=0)
    P, q = np.diag([1.0] * size + [0.0] * len(y)), np.append(np.zeros(size), cost * np.ones(len(y)))
    G, h = -np.hstack([np.vstack(psi), slacks]), -np.concatenate(losses)
    return quadratic_program(P, q, np.empty((0, len(q))), np.empty(0), G, h)[0]
