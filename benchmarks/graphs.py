"""Problems on general graphs, made from seeds: a point cloud and the faces of a mesh."""

import numpy as np
from scipy.spatial import Delaunay, cKDTree


def _potts_problem(rng, points, edges, n_labels):
    """Noisy costs for the cells of random centres, and weights that fall with an edge's length."""
    truth = cKDTree(rng.random((3 * n_labels, points.shape[1]))).query(points)[1] % n_labels
    unary = rng.integers(0, 100, (len(points), n_labels)) + 30 * (truth[:, None] != np.arange(n_labels))
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    strength = 100 * len(points) / len(edges)
    weights = np.ceil(strength * np.exp(-lengths / (2 * lengths.mean())))
    return unary.astype(np.int32), edges, weights.astype(np.int32)


def point_cloud(n=200_000, n_labels=12, seed=0):
    """Points in random order, each joined once to its 8 nearest neighbours."""
    rng = np.random.default_rng(seed)
    points = rng.random((n, 3))
    nearest = cKDTree(points).query(points, 9)[1]
    edges = np.column_stack([np.arange(n).repeat(8), nearest[:, 1:].ravel()])
    return _potts_problem(rng, points, np.unique(np.sort(edges, axis=1), axis=0), n_labels)


def mesh(n=100_000, n_labels=16, seed=0):
    """The faces of a triangulation of n points, joined across their sides."""
    rng = np.random.default_rng(seed)
    triangles = Delaunay(rng.random((n, 2)))
    edges = np.column_stack([np.arange(triangles.nsimplex).repeat(3), triangles.neighbors.ravel()])
    centres = triangles.points[triangles.simplices].mean(axis=1)
    return _potts_problem(rng, centres, edges[edges[:, 0] < edges[:, 1]], n_labels)
