"""Models of thousands of variables whose optimum is known by construction.

Each clique's cost is at least a sum of shares, one for each member's label, and equals it at the planted
labelling. The unaries are minus those shares, plus a slack that is zero there. So nothing costs less,
while the unaries alone point elsewhere.
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

import cliquecut as cc


class Planted:
    def __init__(self, seed):
        rng = self._rng = np.random.default_rng(seed)
        self.shape = [(40, 50), (12, 13, 14), (3000,), (190, 180)][rng.choice(4, p=[0.4, 0.25, 0.25, 0.1])]
        self.n_labels, self.unit = int(rng.choice([2, 2, 3, 5])), rng.choice([1, 1, 2.0**-30, 2.0**40])
        self.typical = self.unit
        n, axes = math.prod(self.shape), range(len(self.shape))
        scores = gaussian_filter(rng.normal(size=(*self.shape, self.n_labels)), 3, axes=axes)
        self._best = scores.argmax(axis=-1).ravel()
        self._grain = rng.choice([1, 2**12])  # costs are multiples of its inverse, so sums are exact
        self._huge = rng.choice([0, 0, 2.0**24, 2.0**36, np.inf])
        self.inside, self.terms, self._cliques, self._regions = np.ones(n, bool), [], [], None
        self.unary = self._slack((n, self.n_labels), (np.arange(n), self._best))
        ids = np.arange(n).reshape(self.shape)
        for axis, step in enumerate(np.eye(len(self.shape), dtype=int)):
            edges = np.stack([np.delete(ids, end, axis).ravel() for end in (-1, 0)], axis=1)
            self._add_metric(edges, cc.Stencil([0 * step, step]) if seed % 3 else edges)
        if rng.random() < 0.4:
            size = rng.integers(1, 5)
            self._add_tables((rng.integers(n, size=(n // 8, 1)) + np.arange(size)) % n)
        if rng.random() < 0.2:  # regions that agree cost nothing
            regions = np.arange(n) // 200 * self.n_labels + self._best
            self.terms.append((cc.Potts(), cc.Regions(regions.reshape(self.shape)), 3 * self.unit))
            self._regions = regions
        self.unary = (self.unary + self._draw(n, 1) - 4) * self.unit

    def _draw(self, *shape):
        return self._rng.integers(0, 8 * self._grain, shape) / self._grain

    def _slack(self, shape, planted):
        slack = np.where(self._rng.random(shape) < 0.02, self._huge, self._draw(*shape) // 4)
        slack[planted] = 0
        return slack

    def _add_metric(self, edges, on):
        """A share is a distance to some label, so two of them differ by at most their own distance."""
        rng, labels, cap = self._rng, np.arange(self.n_labels), self._rng.choice([1, 2, 9])
        table, weights = np.minimum(abs(labels[:, None] - labels), cap), self._draw(len(edges))
        first, second = self._best[edges.T]
        anchor = np.where(first == second, rng.integers(self.n_labels, size=len(edges)), second)
        factor = np.where(first == second, rng.integers(-2, 3, len(edges)) / 2, 1)
        shares = (weights * factor)[:, None] * table[anchor]
        np.add.at(self.unary, edges[:, 0], -shares)
        np.add.at(self.unary, edges[:, 1], shares)
        potential = [cc.Potts() if cap == 1 else cc.TruncatedLinear(cap), cc.Table(table)][rng.integers(2)]
        self.terms.append((potential, on, weights * self.unit))
        self._cliques.append(lambda x: weights * table[tuple(x[edges.T])])

    def _add_tables(self, scopes):
        count, size = scopes.shape
        tables = self._slack((count, *(self.n_labels,) * size), (np.arange(count), *self._best[scopes.T]))
        for j in range(size):
            shares = self._draw(count, self.n_labels) - 4
            np.add.at(self.unary, scopes[:, j], -shares)
            tables += np.expand_dims(shares, [k + 1 for k in range(size) if k != j])
        self.terms.append((cc.Tables(tables), scopes, self.unit))
        self._cliques.append(lambda x: tables[(np.arange(count), *x[scopes.T])])

    def model(self):
        model = cc.Model(self.unary.reshape(*self.shape, -1))
        for term in self.terms:
            model.add(*term)
        return model

    def costs(self, labels):
        x = np.ravel(labels)
        costs = [cost(x) for cost in self._cliques]
        if self._regions is not None:
            _, kinds = np.unique(
                np.unique(self._regions * self.n_labels + x) // self.n_labels, return_counts=True
            )
            costs.append(3.0 * (kinds > 1))
        return [*self.unary[np.arange(len(x)), x], *np.concatenate(costs) * self.unit]

    def best(self):
        return self._best

    def start(self, rng):
        return rng.integers(self.n_labels, size=self.shape)
