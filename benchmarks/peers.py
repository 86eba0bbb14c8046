"""The benchmark problems, solved by other libraries."""

import numpy as np

from benchmarks.energies import COSTS


def bkgco_graph(unary, edges, weights, table, method="expansion", label_cost=None):
    """Labels from bkgco: int32 costs, an edge list, starting from all zeros, to convergence."""
    from bkgco import GCO

    with GCO(len(unary), unary.shape[1], np.int32) as peer:
        peer.set_data_cost(np.ascontiguousarray(unary, np.int32))
        if edges is not None:
            peer.set_smooth_cost(table.astype(np.int32))
            peer.set_neighbors(np.sort(edges, axis=1).astype(np.int32), weights.astype(np.int32))
        if label_cost is not None:
            peer.set_label_cost(label_cost)
        getattr(peer, method)()
        return peer.get_labeling()


def bkgco(problem, method="expansion", label_cost=None):
    *shape, n_labels = problem.unary.shape
    index = np.arange(np.prod(shape)).reshape(shape)
    members = [term.members(index) for term in problem.terms]
    weights = [
        np.broadcast_to(t.weights, m.shape[1:]).ravel() for t, m in zip(problem.terms, members, strict=True)
    ]
    edges = np.concatenate([m.reshape(2, -1).T for m in members])
    first = problem.terms[0]
    table = COSTS[first.potential](np.indices((n_labels, n_labels)), **first.params)
    unary = problem.unary.reshape(-1, n_labels)
    return bkgco_graph(unary, edges, np.concatenate(weights), table, method, label_cost)


def toulbar2(path, evidence, seconds):
    """Labels, or None, with its default options. `path` is plain UAI or LG text."""
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=7, verbose=-1)
    network.Read(str(path))
    for variable, label in evidence.items():
        network.Assign(variable, label)
    solved = network.Solve(timeLimit=seconds)
    return None if solved is None else solved[0]
