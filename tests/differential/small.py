"""Small models that mix every term and scale. Their optimum is found by trying every labelling."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import reference

import cliquecut as cc


@dataclass(frozen=True)
class Palette:
    """How one model's costs are drawn. Ordinary ones are a few times `unit`."""

    rng: np.random.Generator
    unit: float
    whole: bool
    huge: tuple[float, ...]  # in units; some may be negative
    huge_share: float
    forbidden_share: float

    def costs(self, *shape, finite=False, low=-4):
        rng = self.rng
        costs = rng.integers(low, 10, shape) + (0.0 if self.whole else rng.random(shape))
        if self.huge and rng.random() < 0.7:
            huge = rng.choice(self.huge, shape) * rng.integers(1, rng.choice([2, 5]), shape)
            huge = (abs(huge) if low >= 0 else huge) + costs * rng.integers(2)
            costs = np.where(rng.random(shape) < self.huge_share, huge, costs)
        return np.where(rng.random(shape) < self.forbidden_share * (not finite), np.inf, costs * self.unit)


def _palette(rng):
    huge = rng.choice([1e5, 1e7, 1e9, 1e10, 1e12, 1e15, 1e18, 1e30], rng.choice([0, 1, 1, 1, 2]))
    return Palette(
        rng,
        unit=rng.choice([1, 1, 1, 1, 0.1, 1e-3, 1e-9, 1e12]),
        whole=rng.random() < 0.5,
        huge=(*huge, *(-huge if rng.random() < 0.2 else ())),
        huge_share=rng.choice([0.05, 0.2, 0.6]),
        forbidden_share=rng.choice([0, 0, 0.1, 0.3]),
    )


class Small:
    """`cliques` holds (scope, function of its labels), and `set_costs` functions that list their parts."""

    def __init__(self, seed):
        rng = self._rng = np.random.default_rng(seed)
        palette = self._palette = _palette(rng)
        shape = [(2,), (4,), (5,), (2, 2), (2, 3), (1, 5), (2, 4)][rng.integers(7)]
        n = math.prod(shape)
        self.shape, self.unit = shape, palette.unit
        # Multiples that stay under 1e5 cannot be told from ordinary costs beside negligible ones.
        sizes = [abs(huge) * palette.unit for huge in palette.huge]
        self.typical = max([10 * palette.unit, *(size for size in sizes if size < 1e5)])
        self.n_labels = int(rng.integers(2, {2: 9, 4: 6, 5: 5, 6: 4, 8: 3}[n]))
        self.counts = np.full(n, self.n_labels)
        if len(shape) == 1 and rng.random() < 0.4:
            self.counts[1:] = rng.integers(1, self.n_labels + 1, n - 1)
        self.unary = palette.costs(n, self.n_labels) if rng.random() < 0.9 else np.zeros((n, self.n_labels))
        for i in np.flatnonzero(rng.random(n) < rng.choice([0, 0.3])):  # seeds
            self.unary[i, np.arange(self.n_labels) != rng.integers(self.counts[i])] = np.inf
        self.inside = rng.random(n) < (0.8 if rng.random() < 0.15 else 1)
        self.terms, self.cliques, self.set_costs = [], [], []
        for kind in rng.choice([*reference.KINDS, "table", "tables", "tables"], rng.integers(1, 5)):
            (self._add_set_cost if kind in reference.SET_COSTS else self._add_cliques)(kind)

    def model(self):
        ragged = (self.counts < self.n_labels).any()
        rows = [row[:count] for row, count in zip(self.unary, self.counts, strict=True)]
        mask = None if self.inside.all() else self.inside.reshape(self.shape)
        model = cc.Model(rows if ragged else self.unary.reshape(*self.shape, -1), mask)
        for term in self.terms:
            model.add(*term)
        return model

    def _add_cliques(self, kind):
        rng, palette, n = self._rng, self._palette, len(self.counts)
        size = rng.choice(reference.SIZES.get(kind, (3, 7, 20)))
        if kind == "regions":
            ids = rng.integers(-1, 2, n)
            on = cc.Regions(ids.reshape(self.shape))
            scopes = [np.flatnonzero((ids == i) & self.inside).tolist() for i in np.unique(ids[ids >= 0])]
        elif size < 6 and rng.random() < 0.3:
            offsets = rng.integers(0, 2, (size, len(self.shape)))
            on, scopes = cc.Stencil(offsets), reference.stencil_scopes(self.shape, offsets)
        else:
            on = rng.integers(n, size=(rng.integers(1, n + 2), size))
            scopes = on.tolist()
        if not scopes:
            return
        weights = palette.costs(len(scopes), finite=True, low=rng.choice([0, 0, -2]))
        if kind in ("table", "tables"):
            tables = palette.costs(len(scopes) if kind == "tables" else 1, *(self.n_labels,) * size)
            weights = rng.integers(-1 if np.isfinite(tables).all() else 0, 4, len(scopes))
            cut = [t[tuple(map(slice, self.counts[s]))] for t, s in zip(tables, scopes, strict=False)]
            potential = cc.Tables(cut) if kind == "tables" else cc.Table(tables[0])

            def cost(c, x):
                return tables[c % len(tables)][tuple(x)]
        elif kind in ("regions", "robust"):
            truncation, gamma = rng.choice([0.2, 0.5, 1.0]), rng.random(self.n_labels) * rng.integers(2)
            potential = cc.RobustPn(truncation, gamma)

            def cost(c, x):
                return reference.robust_cost(x, truncation, gamma)
        else:
            kind = "potts" if kind == "big_potts" else kind
            potential, cost = reference.random_potential(kind, rng, size, len(scopes), self.n_labels, False)
        self.terms.append((potential, on, weights))
        for c, (scope, weight) in enumerate(zip(scopes, weights.tolist(), strict=True)):
            if weight and scope and self.inside[scope].all():
                self.cliques.append((scope, lambda x, c=c, weight=weight: weight * cost(c, x)))

    def _add_set_cost(self, kind):
        rng, count, low = self._rng, self.n_labels, self._rng.choice([0, 0, -4])
        singles, pairs = self._palette.costs(count, low=low), self._palette.costs(count, count, low=low)
        some = sorted(set(rng.integers(count, size=3).tolist()))
        values = self._palette.costs(8, low=low)

        def looked_up(used):
            return values[sum(1 << j for j, label in enumerate(some) if label in used)]

        cost, parts = {
            "label_costs": (cc.LabelCosts(singles), lambda used: [singles[a] for a in used]),
            "subset": (cc.SubsetCost(some, values[0]), lambda used: [values[0]] * bool(used & {*some})),
            "cooccurrence": (
                cc.Cooccurrence(np.triu(pairs, 1) + np.triu(pairs, 1).T, singles),
                lambda used: [singles[a] if a == b else pairs[a, b] for a in used for b in used if a <= b],
            ),
            "set_function": (cc.LabelSetFunction(looked_up, some), lambda used: [looked_up(used)]),
        }[kind]
        self.terms.append((cost,))
        self.set_costs.append(parts)

    def costs(self, labels):
        """Every cost that a labelling pays."""
        x = np.ravel(labels).tolist()
        inside = np.flatnonzero(self.inside).tolist()
        used = {x[i] for i in inside}
        return [
            *(self.unary[i, x[i]] for i in inside),
            *(cost([x[i] for i in scope]) for scope, cost in self.cliques),
            *(part for parts in self.set_costs for part in parts(used)),
        ]

    def best(self):
        ranges = (range(count) for count in np.where(self.inside, self.counts, 1))
        return min(itertools.product(*ranges), key=lambda x: math.fsum(self.costs(x)))

    def start(self, rng):
        return rng.integers(self.counts).reshape(self.shape)
