"""The default call on two labels under cliques that no cut solves, beside a specialist, on one thread"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage
from skimage import data

import cliquecut as cc
from benchmarks.measure import header, row, timed


class Job(NamedTuple):
    model: cc.Model
    reference_name: str
    reference: Callable[[], np.ndarray]  # returns labels


def _labellings(size):
    return np.array(list(itertools.product((0, 1), repeat=size)))


def _windows(side, window):
    """The flat indices of every square window, one a row."""
    ids = np.arange(side * side).reshape(side, side)
    return np.lib.stride_tricks.sliding_window_view(ids, (window, window)).reshape(-1, window**2)


def _model(unary, scopes, tables):
    """`tables` is one flat table for all cliques, or has a row for each."""
    shape = (2,) * scopes.shape[1]
    potential = cc.Table(tables.reshape(shape)) if tables.ndim == 1 else cc.Tables(tables.reshape(-1, *shape))
    return cc.Model(unary).add(potential, scopes)


@numba.njit
def _metropolis(rises, scopes, tables, temperatures, rng):
    """Plain simulated annealing, from the cheapest labels. Clique c has the table `c % len(tables)`."""
    labels = (rises < 0).astype(np.int64)
    size = scopes.shape[1]
    members = scopes.ravel()
    seats = np.argsort(members)
    start = np.searchsorted(members[seats], np.arange(len(labels) + 1))
    cliques = seats // size
    rows = cliques % len(tables)
    bits = 1 << (size - 1 - seats % size)
    entries = np.zeros(len(scopes), np.int64)
    for s in range(len(seats)):
        entries[cliques[s]] += bits[s] * labels[members[seats[s]]]
    for temperature in temperatures:
        for i in range(len(labels)):
            change = rises[i] * (1 - 2 * labels[i])
            for s in range(start[i], start[i + 1]):
                entry = entries[cliques[s]]
                change += tables[rows[s], entry ^ bits[s]] - tables[rows[s], entry]
            if change < 0 or (
                change < 20 * temperature and change < temperature * rng.standard_exponential()
            ):
                labels[i] ^= 1
                for s in range(start[i], start[i + 1]):
                    entries[cliques[s]] ^= bits[s]
    return labels


def _beside_annealing(unary, scopes, tables, hot, cold, sweeps):
    """The reference's temperatures are tuned to the job."""
    temperatures = np.r_[np.geomspace(hot, cold, sweeps), np.zeros(5)]
    arguments = np.diff(unary).ravel(), scopes, np.atleast_2d(tables)
    rng = np.random.default_rng(0)
    _metropolis(*arguments, temperatures[:1].copy(), rng)  # compiles it
    return Job(_model(unary, scopes, tables), "annealing", lambda: _metropolis(*arguments, temperatures, rng))


def deconvolution(side=96, noise=0.08):
    """Binary text under a 3x3 box blur: each observed pixel is a clique of nine."""
    page = data.page()[10 : 10 + side, 130 : 130 + side].astype(float)
    text = page < 0.8 * ndimage.uniform_filter(page, 15)
    scopes = _windows(side, 3)
    seen = text.ravel()[scopes].mean(axis=1) + np.random.default_rng(0).normal(0, noise, len(scopes))
    patches = _labellings(9).reshape(-1, 3, 3)
    length = sum(np.abs(np.diff(patches, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2)) / 6
    tables = (patches.mean(axis=(1, 2)) - seen[:, None]) ** 2 / (2 * noise**2) + 0.7 * length
    return _beside_annealing(np.zeros((side * side, 2)), scopes, tables, 4, 0.2, 1000)


def patterns(side=128, noise=0.8):
    """A noisy binary texture under a learned prior: -ln of the frequency of each 3x3 pattern."""
    brick = data.brick()[::2, ::2]
    binary = (brick > np.percentile(brick, 75)).astype(int)
    examples = binary[:128, 128:].ravel()[_windows(128, 3)]
    counts = np.bincount(examples @ 2 ** np.arange(9)[::-1], minlength=512) + 0.1
    seen = binary[:side, :side].ravel() + np.random.default_rng(0).normal(0, noise, side * side)
    unary = (seen[:, None] - np.arange(2)) ** 2 / (2 * noise**2)
    return _beside_annealing(unary, _windows(side, 3), -0.15 * np.log(counts / counts.max()), 1.2, 0.1, 1000)


def vessels(side=200):
    """Thin vessels of the retina, where each right angle of their boundary costs 1."""
    green = data.retina()[350 : 350 + 2 * side : 2, 350 : 350 + 2 * side : 2, 1].astype(float)
    brightness = ((green - ndimage.median_filter(green, 15) + 2.5) / 2.5).clip(-2, 2).ravel()
    a, b, c, d = _labellings(4).T
    corners = np.where((a + b + c + d) % 2, 1.0, 2.0 * ((a == d) & (b == c) & (a != b)))
    model = _model(np.c_[np.zeros(side * side), brightness], _windows(side, 2), corners)
    return Job(model, "TRW-S", lambda: cc.solve(model, "trws", threads=1).labels)


def max_sat(n=5000, ratio=4):
    """Random 3-SAT below the threshold. A broken clause costs 1."""
    rng = np.random.default_rng(0)
    scopes = np.array([rng.choice(n, 3, replace=False) for _ in range(ratio * n)])
    tables = np.eye(8)[rng.integers(8, size=len(scopes))]
    return _beside_annealing(np.zeros((n, 2)), scopes, tables, 0.5, 0.08, 3000)


def ldpc(n=1200, noise=0.82):
    """Decoding a coset of a (3, 6) Gallager code. A broken check costs 30."""
    rng = np.random.default_rng(0)
    scopes = np.concatenate([rng.permutation(n).reshape(-1, 6) for _ in range(3)])
    word = rng.integers(2, size=n)
    parity = word[scopes].sum(axis=1) % 2
    evidence = 2 * (1 - 2 * word + rng.normal(0, noise, n)) / noise**2
    tables = np.where(_labellings(6).sum(axis=1) % 2 == parity[:, None], 0.0, 30.0)

    def sum_product():
        messages = np.zeros(scopes.shape)
        beliefs = evidence
        for _ in range(200):
            means = np.tanh((beliefs[scopes] - messages) / 2)
            others = (1 - 2 * parity[:, None]) * means.prod(axis=1, keepdims=True) / means
            messages = 2 * np.arctanh(others.clip(-1 + 1e-12, 1 - 1e-12))
            beliefs = evidence + np.bincount(scopes.ravel(), messages.ravel(), n)
            if ((beliefs < 0)[scopes].sum(axis=1) % 2 == parity).all():
                break
        return (beliefs < 0).astype(int)

    return Job(_model(np.c_[np.zeros(n), evidence], scopes, tables), "sum-product", sum_product)


def run(problems):
    cc.solve(max_sat(500).model, threads=1)  # loads the kernels
    header("job", "method", "energy", "seconds", "reference", "its energy", "its seconds")
    for make in (deconvolution, patterns, vessels, max_sat, ldpc):
        job = make()
        seconds, result = timed(lambda job=job: cc.solve(job.model, threads=1), 1)
        peer_seconds, labels = timed(job.reference, 1)
        ours = result.method, f"{result.energy:,.1f}", f"{seconds:.2f}"
        theirs = job.reference_name, f"{job.model.energy(labels):,.1f}", f"{peer_seconds:.2f}"
        row(make.__name__, *ours, *theirs)
