"""Random small models, each with a plain evaluator that shares no code with cliquecut."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

import cliquecut as cc


def spread(x):
    return (max(x) - min(x)) * 0.75


def away(x, data):
    return abs(x[0] + x[-1] - data[0]) * data[1]


def cross(v):
    return v[0, 0] * v[1, 1] - v[0, 1] * v[1, 0]


SPREAD = cc.Function(spread)
CROSS = cc.Function(cross)


@dataclass
class Case:
    unary: np.ndarray
    mask: np.ndarray | None = None
    terms: list = field(default_factory=list)  # (potential, on, weights)
    cliques: list = field(default_factory=list)  # (scope, function of a tuple of labels)
    set_costs: list = field(default_factory=list)  # functions of a frozenset of labels
    values: dict = field(default_factory=dict)  # by the position of the term

    def model(self):
        model = cc.Model(self.unary, mask=self.mask)
        for position, term in enumerate(self.terms):
            model.add(*term, values=self.values.get(position))
        return model

    def add(self, potential, cost, on, scopes, weights):
        """`cost(c, labels)` is the unweighted cost of the c-th scope."""
        self.terms.append((potential, on, weights))
        every = np.broadcast_to(np.ravel(weights), len(scopes)).tolist()
        for c, (scope, weight) in enumerate(zip(scopes, every, strict=True)):
            if weight and (self.mask is None or self.mask.ravel()[list(scope)].all()):
                self.cliques.append((list(scope), lambda x, c=c, weight=weight: weight * cost(c, x)))

    @property
    def inside(self):
        return np.ones(len(self.rows), bool) if self.mask is None else self.mask.ravel()

    @property
    def rows(self):
        rows = self.unary.reshape(-1, self.unary.shape[-1]).astype(float)
        if self.mask is not None:
            rows[~self.mask.ravel()] = 0
        return rows

    def energy(self, labels):
        x = np.maximum(np.ravel(labels), 0)
        costs = self.rows[np.arange(len(x)), x].tolist()
        costs += [cost(frozenset(x[self.inside].tolist())) for cost in self.set_costs]
        return math.fsum(costs + [cost(x[scope].tolist()) for scope, cost in self.cliques])

    def energies(self):
        """The energy of every labelling, with an axis for each variable."""
        n, n_labels = self.rows.shape
        x = np.indices((n_labels,) * n)
        total = sum(row[x[i]] for i, row in enumerate(self.rows))
        for scope, cost in self.cliques:
            distinct, places = np.unique(np.array(scope, int), return_inverse=True)
            every = itertools.product(range(n_labels), repeat=len(distinct))
            table = np.array([cost([y[place] for place in places]) for y in every], float)
            total = total + table.reshape((n_labels,) * len(distinct))[tuple(x[distinct])]
        masks = np.bitwise_or.reduce(1 << x[self.inside], axis=0)
        for cost in self.set_costs:
            total = total + np.array([cost(subset) for subset in subsets(n_labels)], float)[masks]
        return total

    def optimum(self):
        energies = self.energies()
        return self.energy(np.unravel_index(energies.argmin(), energies.shape))


def subsets(n_labels):
    """Every set of labels, in the order of their bit masks."""
    return [frozenset(a for a in range(n_labels) if mask >> a & 1) for mask in range(1 << n_labels)]


def random_set_cost(kind, rng, n_labels, hard=False, signed=False):
    """A label-set cost and a plain function of the same values. Unless `signed`, it is monotone."""

    def draw(*shape):
        return np.where(rng.random(shape) < 0.15 * hard, np.inf, rng.integers(-4 * signed, 12, shape))

    if kind == "label_costs":
        costs = draw(n_labels)
        return cc.LabelCosts(costs), lambda used: sum(costs[a] for a in used)
    if kind == "subset":
        labels, cost = set(rng.integers(n_labels, size=2).tolist()), float(draw())
        return cc.SubsetCost(labels, cost), lambda used: cost if used & labels else 0
    if kind == "cooccurrence":
        pairs = np.triu(draw(n_labels, n_labels) - 3, 1)
        pairs = pairs + pairs.T
        singles = draw(n_labels) - np.minimum(pairs, 0).sum(axis=1) * (not signed)
        return cc.Cooccurrence(pairs, singles), lambda used: sum(
            singles[a] + sum(pairs[a, b] for b in used if b < a) for a in used
        )
    values = dict(zip(subsets(n_labels), draw(1 << n_labels).tolist(), strict=True))
    values[frozenset()] = 0
    if not signed:
        values = {used: max(v for part, v in values.items() if part <= used) for used in values}
    return cc.LabelSetFunction(lambda used: values[used]), values.get


def robust_cost(x, truncation, gamma):
    return min(
        1,
        *(g + (1 - g) * sum(label != a for label in x) / (truncation * len(x)) for a, g in enumerate(gamma)),
    )


def add_random_group(case, rng, kind, signed):
    *shape, n_labels = case.unary.shape
    n, truncation = math.prod(shape), rng.choice([0.2, 0.5, 0.5, 1.0] if signed else [0.2, 0.5])
    gamma = rng.random(n_labels) * rng.integers(2)
    potential, cost = cc.RobustPn(truncation, gamma), lambda c, x: robust_cost(x, truncation, gamma)
    if kind == "big_potts" or rng.random() < 0.3:
        potential, cost = cc.Potts(), lambda c, x: float(len(set(x)) > 1)
    if kind == "regions":
        ids = rng.integers(-1, 2, shape) * 7
        scopes = [np.flatnonzero((ids.ravel() == i) & case.inside) for i in np.unique(ids[ids >= 0])]
        on, weights = cc.Regions(ids), rng.integers(1, 15, len(scopes))
        case.add(potential, lambda c, x: cost(c, x) if len(x) else 0, on, scopes, weights)
    else:
        scopes = rng.integers(
            n, size=(2, rng.choice([7, 40] if isinstance(potential, cc.Potts) else [3, 20]))
        )
        case.add(potential, cost, scopes, scopes, rng.integers(-2 * signed, 15, 2))


def stencil_scopes(shape, offsets):
    scopes = []
    for corner in itertools.product(*(range(-4, n + 4) for n in shape)):
        members = np.add(offsets, corner)
        if ((members >= 0) & (members < shape)).all():
            scopes.append(np.ravel_multi_index(tuple(members.T), shape).tolist())
    return scopes


def random_table(rng, shape, hard):
    table = rng.integers(-4, 10, shape).astype(float)
    table[rng.random(shape) < 0.2 * hard] = np.inf
    return table


def random_potential(kind, rng, size, count, n_labels, hard):
    if kind == "potts":
        return cc.Potts(), lambda c, x: float(len(set(x)) > 1)
    if kind == "linear":
        return cc.TruncatedLinear(2), lambda c, x: min(abs(x[0] - x[1]), 2)
    if kind == "quadratic":
        return cc.TruncatedQuadratic(5), lambda c, x: min((x[0] - x[1]) ** 2, 5)
    if kind == "curvature":

        def curvature(c, x):
            return 3 if max(abs(x[0] - x[1]), abs(x[1] - x[2])) > 1 else min((x[0] - 2 * x[1] + x[2]) ** 2, 3)

        return cc.Curvature(cap=3, max_step=1), curvature
    if kind == "experts":
        filters, alphas = rng.normal(size=(2, size)), rng.random(2)
        return cc.FieldOfExperts(filters, alphas), lambda c, x: alphas @ np.log1p((filters @ x) ** 2 / 2)
    if kind == "table":
        table = random_table(rng, (n_labels,) * size, hard)
        return cc.Table(table), lambda c, x: table[tuple(x)]
    if kind == "tables":
        tables = random_table(rng, (count, *(n_labels,) * size), hard)
        return cc.Tables(tables), lambda c, x: tables[c][tuple(x)]
    assert kind == "function"
    return SPREAD, lambda c, x: spread(x)


def random_valued_potential(rng, is_vector):
    """A potential, its clique size, and its plain cost of values (members, components)."""
    filters, alphas = rng.normal(size=(2, 3)), rng.random(2)

    def curvature(v):
        return 4 if np.abs(np.diff(v, axis=0)).max() > 2 else min((np.diff(v, 2, axis=0) ** 2).sum(), 4)

    choices = [
        (cc.Potts(), rng.choice([2, 3, 5]), lambda v: float((v != v[0]).any())),
        (cc.TruncatedLinear(2.5), 2, lambda v: min(np.abs(v[0] - v[1]).sum(), 2.5)),
        (cc.TruncatedQuadratic(5), 2, lambda v: min(((v[0] - v[1]) ** 2).sum(), 5)),
        (cc.Curvature(4, max_step=2), 3, curvature),
        (cc.FieldOfExperts(filters, alphas), 3, lambda v: (alphas @ np.log1p((filters @ v) ** 2 / 2)).sum()),
        (CROSS, 2, cross) if is_vector else (SPREAD, 3, lambda v: spread(v[:, 0])),
    ]
    return choices[rng.integers(len(choices))]


SIZES = {
    "potts": (2, 2, 3, 5),
    "linear": (2,),
    "quadratic": (2,),
    "curvature": (3,),
    "experts": (2, 4),
    "table": (1, 2, 3, 4),
    "tables": (1, 2, 2, 3, 4),
    "function": (3, 4),
}
GROUPS = ("regions", "robust", "big_potts")
SET_COSTS = ("label_costs", "subset", "cooccurrence", "set_function")
KINDS = (*SIZES, *GROUPS, *SET_COSTS)
VALUED = ("number_values", "vector_values")


def add_random_term(case, rng, kind, hard=False, signed=True):
    *shape, n_labels = case.unary.shape
    if kind in VALUED:
        add_random_valued_term(case, rng, kind == "vector_values", hard, signed)
        return
    if kind in GROUPS:
        add_random_group(case, rng, kind, signed)
        return
    if kind in SET_COSTS:
        cost, plain = random_set_cost(kind, rng, n_labels, hard, signed and rng.random() < 0.4)
        case.terms.append((cost,))
        case.set_costs.append(plain)
        return
    size = rng.choice(SIZES[kind])
    on, scopes, weights = random_cliques(rng, shape, size, hard, signed)
    case.add(*random_potential(kind, rng, size, len(scopes), n_labels, hard), on, scopes, weights)


def add_random_valued_term(case, rng, is_vector, hard, signed):
    """Each component of the values is shared by all variables or not, and whole or not."""
    *shape, n_labels = case.unary.shape
    components = tuple(
        rng.integers(-2, 3, case.unary.shape if rng.random() < 0.6 else n_labels) * rng.choice([1, 0.75])
        for _ in range(1 + is_vector)
    )
    every = np.stack([np.broadcast_to(each, case.unary.shape) for each in components], axis=-1)
    every = every.reshape(-1, n_labels, len(components))
    potential, size, cost = random_valued_potential(rng, is_vector)
    on, scopes, weights = random_cliques(rng, shape, size, hard, signed)
    case.values[len(case.terms)] = components if is_vector else components[0]
    case.add(potential, lambda c, x: cost(every[scopes[c], x]), on, scopes, weights)


def random_cliques(rng, shape, size, hard, signed):
    """The argument `on`, its scopes as lists, and their weights."""
    n = math.prod(shape)
    if rng.random() < 0.5:
        offsets = rng.integers(-1, 1, (size, len(shape)))
        offsets[:, -1] += rng.integers(0, 2, size)
        on, scopes = cc.Stencil(offsets), stencil_scopes(shape, offsets)
    else:
        on = rng.integers(n, size=(rng.integers(1, n + 2), size))
        scopes = on.tolist()
    low = -2 if signed and not hard and rng.random() < 0.3 else 0
    weights = rng.integers(low, 6, len(scopes)) if rng.random() < 0.6 else int(rng.integers(1, 5))
    if rng.random() < 0.3:
        weights = weights * rng.random()
    return on, scopes, weights


def random_case(seed, kinds=KINDS, *, shape=None, n_labels=None, hard=None, signed=True, terms=None):
    """Any mix of terms, with ties, repeated members, negative costs, masks and, if `hard`, inf."""
    rng = np.random.default_rng(seed)
    shape = shape or [(2, 3), (6,), (1, 5), (2, 1, 3)][rng.integers(4)]
    n_labels = n_labels or int(rng.integers(2, 5))
    hard = rng.random() < 0.3 if hard is None else hard
    unary = rng.integers(-3 * signed, 12, (*shape, n_labels)).astype(float)
    if rng.random() < 0.3:
        unary += rng.random(unary.shape)
    unary[rng.random(unary.shape) < 0.1 * hard] = np.inf
    case = Case(unary, rng.random(shape) < 0.8 if rng.random() < 0.2 else None)
    for kind in rng.choice(kinds, terms or rng.integers(1, 4)):
        add_random_term(case, rng, kind, hard, signed)
    return case


def submodular_table(rng, size):
    """A sum of concave functions of weighted counts and a modular part, as a (2,) * size integer array."""
    bits = np.indices((2,) * size).reshape(size, -1)
    table = rng.integers(-6, 7, size) @ bits
    for _ in range(3):
        table = table + np.minimum(rng.integers(0, 5, size) @ bits, rng.integers(0, 2 * size + 1))
    return table.reshape((2,) * size)


def violation(table):
    """The largest `g(S) + g(S+i+j) - g(S+i) - g(S+j)`."""
    g, size = np.ravel(table).tolist(), np.ndim(table)
    pairs = [(1 << i, 1 << j) for j in range(size) for i in range(j)]
    every = [
        (g[s] + g[s | i | j]) - (g[s | i] + g[s | j])
        for i, j in pairs
        for s in range(len(g))
        if not s & (i | j)
    ]
    return max(every, default=0)
