"""xarray and pandas objects give what their arrays give."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cliquecut as cc


def frame(array):
    """With an index that is not the position."""
    kind = pd.Series if array.ndim == 1 else pd.DataFrame
    return kind(array, index=np.arange(len(array))[::-1]) if array.ndim <= 2 else array


def nullable(array):
    return frame(array).convert_dtypes() if array.ndim <= 2 else array


def outcomes(wrap):
    rng = np.random.default_rng(0)
    mask, labels = np.arange(12).reshape(3, 4) != 5, rng.integers(3, size=(3, 4))
    grid = cc.Model(wrap(rng.random((3, 4, 3))), wrap(mask))
    grid.add(
        cc.Potts(), cc.Neighbors(4, wrap(np.ones(2)), wrap(rng.random((3, 4)))), wrap(rng.random((3, 4)))
    )
    grid.add(cc.Table(wrap(rng.random((3, 3)))), cc.Stencil(wrap(np.eye(2, dtype=int))), wrap(rng.random(6)))
    grid.add(cc.RobustPn(0.5, wrap(rng.random(3))), cc.Regions(wrap(labels)), wrap(rng.random(3)))
    grid.add(
        cc.Cooccurrence(wrap(np.ones((3, 3))), wrap(rng.random(3))) + cc.SubsetCost(wrap(np.arange(2)), 1)
    )
    live = cc.Incremental(grid)
    live.fix(wrap(labels == 0), wrap(labels[labels == 0]))
    live.set_unary((wrap(np.arange(2)), wrap(np.arange(2))), wrap(rng.random((2, 3))))
    chain = cc.Model(wrap(rng.random((6, 3)))).add(cc.Potts(), wrap(np.c_[:5, 1:6]), wrap(rng.random(5)))
    listed = cc.Model(cc.Candidates(wrap(np.arange(3)), wrap(np.arange(3)), wrap(rng.random(3))))
    return [
        grid.energy(wrap(labels)),
        live.model.energy(labels),
        cc.solve(chain, "expansion", init=wrap(np.ones(6, int))).labels.tolist(),
        listed.energy(wrap(np.arange(3))),
        cc.LabelCosts(wrap(rng.random(4)))(wrap(labels)),
        cc.label_sets_of(wrap(labels), 3).tolist(),
        cc.unary_from_logits(wrap(rng.random((4, 3)))).tolist(),
    ]


@pytest.mark.parametrize("wrap", [xr.DataArray, frame, nullable])
def test_every_argument(wrap):
    assert outcomes(wrap) == outcomes(np.asarray)


def test_a_missing_value_is_named():
    with pytest.raises(ValueError, match=r"unary\[1, 0\] is nan"):
        cc.Model(pd.DataFrame([[1, 2], [None, 3]], dtype="Int64"))


def test_a_column_of_lists_holds_cliques():
    scopes = pd.Series([[0, 1], [1, 2, 3]], index=[7, 5])
    assert cc.Model(np.zeros((4, 2))).add(cc.Potts(), scopes, [1, 2]).energy([0, 0, 1, 1]) == 2


def test_a_chunked_data_array_stays_lazy():
    unary, guide = np.random.default_rng(0).random((2, 6, 6, 2))
    labels = unary.argmin(axis=-1)
    lazy_unary, lazy_guide = (xr.DataArray(da.from_array(each, 3)) for each in (unary, guide))
    lazy = cc.Model(lazy_unary).add(cc.Potts(), cc.Neighbors(4, guide=lazy_guide))
    plain = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4, guide=guide))
    assert "in blocks" in repr(lazy)
    for wrap in (xr.DataArray, nullable):
        assert lazy.energy(wrap(labels)) == pytest.approx(plain.energy(labels))
