"""One program under the peer's import and under `cliquecut.compat`, whose max-flow graph uses one thread"""

from functools import partial

import numpy as np
from skimage import color, data

from benchmarks.jobs import grid_edges
from benchmarks.measure import header, in_turns, row
from cliquecut.compat import gco, maxflow


def _cut(number, weights, **options):
    image = np.clip(data.camera() + np.random.default_rng(0).normal(0, 40, (512, 512)), 0, 255).round()

    def program(module):
        graph = module.Graph[number]()
        nodes = graph.add_grid_nodes(image.shape)
        graph.add_grid_edges(nodes, weights, **options)
        graph.add_grid_tedges(nodes, image, 255 - image)
        flow = graph.maxflow()
        graph.get_grid_segments(nodes)
        return flow

    return program


def _seam():
    """A vertical seam, held together by huge one-way edges."""
    grey = 255 * color.rgb2gray(data.chelsea())
    contrast = abs(np.roll(grey, 1, 1) - np.roll(grey, -1, 1))
    huge = 1e9

    def program(module):
        graph = module.Graph[float]()
        nodes = graph.add_grid_nodes(contrast.shape)
        graph.add_grid_edges(nodes, huge, np.outer([1, 1, 1], [1, 0, 0]))
        graph.add_grid_edges(nodes, contrast, np.outer([0, 1, 0], [0, 0, 1]))
        graph.add_grid_tedges(nodes[:, [0, -1]], np.array([huge, 0]), np.array([0, huge]))
        return graph.maxflow()

    return program


def _rings():
    """1,000 rings of ten nodes, each built an edge at a time."""
    rings = np.random.default_rng(0).uniform(0, 40, (1000, 10, 3)).tolist()

    def program(module):
        flow = 0
        for ring in rings:
            graph = module.Graph[float]()
            graph.add_nodes(10)
            for i, (source, sink, capacity) in enumerate(ring):
                graph.add_tedge(i, source, sink)
                graph.add_edge(i, (i + 1) % 10, capacity, 4)
            flow += graph.maxflow()
        return flow

    return program


def _mesh(number):
    """10,000 triangles with three neighbours each, and 15 labels."""
    rng, edges = np.random.default_rng(0), grid_edges((100, 100))
    edges = edges[(np.ptp(edges, axis=1) == 1) | ((edges[:, 0] // 100 + edges[:, 0]) % 2 == 0)]
    places, centres = np.indices((100, 100)).reshape(2, -1).T, rng.uniform(0, 100, (15, 2))
    unary = (np.linalg.norm(places[:, None] - centres, axis=2) + rng.uniform(0, 40, (10_000, 15))).astype(
        number
    )
    weights, table = rng.uniform(5, 30, len(edges)).astype(number), (1 - np.eye(15)).astype(number)
    unary = np.ascontiguousarray(unary)  # the peer misreads any other order
    scaling = {"down_weight_factor": 1} if number is np.int32 else {}

    def program(module):
        labels = module.cut_general_graph(edges, weights, unary, table, **scaling)
        return unary[np.arange(len(labels)), labels].sum() + weights @ np.not_equal(*labels[edges.T])

    return program


def _tiny_swaps():
    """500 grids of 4×4 pixels with 3 labels, as a training loop solves them."""
    rng = np.random.default_rng(0)
    table = np.int32(np.subtract.outer(range(3), range(3)) ** 2)
    unaries = rng.integers(2000, size=(500, 4, 4, 3), dtype=np.int32)
    downs = rng.integers(100, size=(500, 3, 4), dtype=np.int32)
    rights = rng.integers(100, size=(500, 4, 3), dtype=np.int32)

    def program(module):
        jobs = zip(unaries, downs, rights, strict=True)
        found = [module.cut_grid_graph(unary, table, *weights, algorithm="swap") for unary, *weights in jobs]
        labels = np.reshape(found, (500, 4, 4))
        energy = np.take_along_axis(unaries, labels[..., None], -1).sum()
        energy += (downs * table[labels[:, :-1], labels[:, 1:]]).sum()
        return energy + (rights * table[labels[:, :, :-1], labels[:, :, 1:]]).sum()

    return program


def run(_problems):
    import gco as gco_wrapper
    import maxflow as pymaxflow

    contrast = 10 + 90 * np.exp(-(np.gradient(data.camera() * 1.0, axis=1) ** 2) / 200)
    programs = {
        "512×512 cut, integers": (_cut(int, 50), maxflow, pymaxflow),
        "512×512 cut, floats": (_cut(float, contrast, symmetric=True), maxflow, pymaxflow),
        "512×512 cut, directed floats": (_cut(float, contrast), maxflow, pymaxflow),
        "451×300 seam": (_seam(), maxflow, pymaxflow),
        "1,000 graphs of ten nodes": (_rings(), maxflow, pymaxflow),
        "mesh, integers": (_mesh(np.int32), gco, gco_wrapper),
        "mesh, floats": (_mesh(np.float64), gco, gco_wrapper),
        "swaps on 500 grids of 4×4": (_tiny_swaps(), gco, gco_wrapper),
    }
    header("program", "peer, ms", "ours, ms", "speed", "our energy against its")
    for name, (program, *modules) in programs.items():
        (ours, energy), (theirs, peer_energy) = in_turns([partial(program, each) for each in modules], 25)
        change = f"{round(energy / peer_energy - 1, 4) + 0:+.2%}"
        row(name, f"{theirs * 1e3:.0f}", f"{ours * 1e3:.0f}", f"{theirs / ours:.2g}×", change)
