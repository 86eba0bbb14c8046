"""Problems as factor graphs."""

import numpy as np
import pytest

import cliquecut as cc


@pytest.mark.parametrize("method", ["lp", "exact", "trws"])
def test_what_is_too_large_is_refused_with_a_way_out(method):
    model = cc.Model(np.zeros((4, 4, 256))).add(cc.FieldOfExperts(np.ones((1, 4)), [1]), [range(4)])
    with pytest.raises(ValueError, match=r"FieldOfExperts.*limit.*sospd"):
        cc.solve(model, method)
    with pytest.raises(ValueError, match=r"LabelSetFunction.*limit"):
        cc.solve(cc.Model(np.zeros((4, 30))).add(cc.LabelSetFunction(len)), method)
