"""Unary costs from a classifier's scores."""

import numpy as np
import pytest
from scipy.special import log_softmax

import cliquecut as cc


def test_unaries_from_scores():
    logits = np.random.default_rng(0).normal(size=(3, 4, 5)) * 5
    expected = -np.moveaxis(log_softmax(logits, axis=0), 0, -1)
    assert cc.unary_from_logits(logits + 1e3, axis=0) == pytest.approx(expected, abs=1e-9)
    assert cc.unary_from_probabilities(np.exp(-expected), floor=0) == pytest.approx(expected)
    assert np.isfinite(cc.unary_from_probabilities(np.float16([[0, 1]]))).all()
    assert (
        cc.unary_from_probabilities([[0, 1]], floor=0).tolist()
        == cc.unary_from_logits([[-np.inf, 3]]).tolist()
    )
    with pytest.raises(ValueError, match="unary_from_logits"):
        cc.unary_from_probabilities(logits)
