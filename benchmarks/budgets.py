"""The default call on k-medians and facility location, beside a specialist's method, on one thread"""

import numpy as np
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

import cliquecut as cc
from benchmarks.measure import header, in_turns, row


def _distances(rng, sites, clients):
    return cdist(rng.random((clients, 2)), rng.random((sites, 2)))


def medians(sites=100, clients=300, most=8, seed=1):
    """Return the model, and Teitz and Bart's method: exchange one site for another while that helps."""
    unary = _distances(np.random.default_rng(seed), sites, clients)

    def interchange():
        used = np.arange(most)
        best = np.inf
        while True:
            before = best
            for place in range(most):
                rest = unary[:, np.delete(used, place)].min(axis=1, keepdims=True)
                totals = np.minimum(rest, unary).sum(axis=0)
                if totals.min() < best:
                    best = totals.min()
                    used[place] = totals.argmin()
            if best == before:
                return used[unary[:, used].argmin(axis=1)]

    return cc.Model(unary).add(cc.MaxLabels(most)), interchange


def facility_location(sites=100, clients=300, seed=1):
    """Return the model, and the textbook integer program, which SciPy's HiGHS solves to the optimum."""
    rng = np.random.default_rng(seed)
    unary = _distances(rng, sites, clients)
    fees = rng.uniform(0.8, 1.2, sites)

    def program():
        # The columns are the assignments of clients to sites, and then the openings of sites.
        assigned = sparse.kron(sparse.eye(clients), np.ones((1, sites)))
        opened = sparse.kron(np.ones((clients, 1)), sparse.eye(sites))
        rules = [
            optimize.LinearConstraint(sparse.hstack([assigned, sparse.csr_array((clients, sites))]), 1, 1),
            optimize.LinearConstraint(sparse.hstack([sparse.eye(unary.size), -opened]), ub=0),
        ]
        is_opening = np.arange(unary.size + sites) >= unary.size
        found = optimize.milp(
            np.append(unary, fees), integrality=is_opening, bounds=(0, 1), constraints=rules
        )
        return np.where(found.x[is_opening] > 0.5, unary, np.inf).argmin(axis=1)

    return cc.Model(unary).add(cc.LabelCosts(fees)), program


def run(problems):
    header("job", "method", "energy", "seconds", "reference", "its energy", "its seconds")
    for make in (medians, facility_location):
        model, reference = make()
        ours, theirs = in_turns([lambda model=model: cc.solve(model, threads=1), reference], 3)
        seconds, result = ours
        peer_seconds, labels = theirs
        peer_figures = f"{model.energy(labels):.2f}", f"{peer_seconds:.2f}"
        figures = f"{result.energy:.2f}", f"{seconds:.2f}"
        row(make.__name__, result.method, *figures, reference.__name__, *peer_figures)
