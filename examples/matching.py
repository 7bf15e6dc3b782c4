"""A structure of your own: learn to match each of n workers with one of n jobs.

python examples/matching.py
"""

from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from maxmargin import StructuredSVM, check_structure


class Matching:
    """x[i, j] holds the features of worker i in job j, and y[i] is the job of worker i."""

    def joint_feature(self, x, y):
        return x[np.arange(len(y)), y].sum(axis=0)

    def loss(self, y, other):
        return np.sum(y != other)

    def inference(self, x, w):
        return linear_sum_assignment(x @ w, maximize=True)[1]

    def loss_augmented_inference(self, x, y, w):
        wrong = np.arange(len(y)) != y[:, np.newaxis]
        return linear_sum_assignment(x @ w + wrong, maximize=True)[1]


def main():
    random = np.random.default_rng(0)
    hidden = random.normal(size=10)
    X = [random.normal(size=(n, n, 10)) for n in random.integers(3, 7, 200)]
    y = [Matching().inference(x + 0.1 * random.normal(size=x.shape), hidden) for x in X]
    check_structure(Matching(), X, y, lambda x: map(np.array, permutations(range(len(x)))))

    model = StructuredSVM(Matching(), C=1.0).fit(X[:100], y[:100])
    right = np.concatenate(model.predict(X[100:])) == np.concatenate(y[100:])
    print(f"{right.mean():.1%} of new workers get their job; duality gap {model.duality_gap_:.1e}")
    return right.mean()


if __name__ == "__main__":
    main()
