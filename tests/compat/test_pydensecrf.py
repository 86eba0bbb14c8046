"""`compat.pydensecrf` against the original where it is installed, and against sums written out in full."""

import doctest

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax, xlogy

import cliquecut.compat.pydensecrf.densecrf as dcrf
from cliquecut.compat.pydensecrf import eigen, utils

# pydensecrf gives slightly other values near the origin unless the number of points is a multiple of 4.
H, W, LABELS = 8, 13, 3
N = H * W
RNG = np.random.default_rng(0)
UNARY = 3 * RNG.random((LABELS, N), np.float32)
IMAGE = RNG.integers(100, size=(H, W, 3), dtype=np.uint8)
FEATURES = 4 * RNG.random((4, N), np.float32)
VECTOR = np.float32([-1, 0.5, -2])
MATRIX = 2 * RNG.random((LABELS, LABELS), np.float32)


@pytest.fixture
def peer():
    return pytest.importorskip("pydensecrf.densecrf")


@pytest.fixture
def peer_utils():
    return pytest.importorskip("pydensecrf.utils")


def image_crf(module=dcrf, unary=UNARY, image=IMAGE, compat=2, **options):
    crf = module.DenseCRF2D(W, H, LABELS)
    crf.setUnaryEnergy(unary)
    crf.addPairwiseGaussian(sxy=(0.7, 1.5), compat=0.5, **options)
    crf.addPairwiseBilateral(sxy=(6, 3), srgb=(20, 30, 50), rgbim=image, compat=compat, **options)
    return crf


def assert_close_on_average(first, second):
    """On a grid, some points lie between two simplices, and rounding decides which the lattice includes."""
    assert np.abs(np.array(first) - np.array(second)).mean() < 3e-3


@pytest.mark.parametrize("compat", [1.5, VECTOR, MATRIX], ids=["number", "vector", "matrix"])
@pytest.mark.parametrize("normalization", dcrf.NormalizationType)
def test_steps_agree_with_the_original(peer, compat, normalization):
    ours, theirs = dcrf.DenseCRF(N, LABELS), peer.DenseCRF(N, LABELS)
    for crf in (ours, theirs):
        crf.setUnaryEnergy(UNARY)
        crf.addPairwiseEnergy(FEATURES, compat, kernel=normalization % 3, normalization=normalization)
    our_state, their_state = ours.startInference(), theirs.startInference()
    for _ in range(3):
        assert ours.klDivergence(our_state[0]) == pytest.approx(theirs.klDivergence(their_state[0]), abs=0.05)
        ours.stepInference(*our_state)
        theirs.stepInference(*their_state)
        assert_allclose(our_state[0], np.array(their_state[0]), atol=2e-3, strict=True)


@pytest.mark.parametrize("normalization", dcrf.NormalizationType)
def test_images_agree_with_the_original(peer, normalization):
    ours, theirs = (image_crf(module, normalization=normalization) for module in (dcrf, peer))
    assert_close_on_average(ours.inference(3), theirs.inference(3))


def test_volumes_agree_with_the_original(peer, peer_utils):
    rng = np.random.default_rng(1)
    volume = rng.normal(size=(5, 6, 7))
    scores = softmax(rng.normal(size=(4, 5, 6, 7)), axis=0)

    def program(densecrf, helpers):
        crf = densecrf.DenseCRF(volume.size, 4)
        crf.setUnaryEnergy(helpers.unary_from_softmax(scores))
        crf.addPairwiseEnergy(helpers.create_pairwise_gaussian((1, 2, 3), volume.shape), compat=1)
        crf.addPairwiseEnergy(helpers.create_pairwise_bilateral((3, 4, 5), (0.5,), volume), compat=2)
        return np.array(crf.inference(5))

    assert_close_on_average(program(dcrf, utils), program(peer, peer_utils))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("unary_from_softmax", (softmax(9 * UNARY, axis=0).reshape(LABELS, H, W),)),
        ("unary_from_softmax", (UNARY.astype(float), 0.6, 0.3)),
        ("softmax_to_unary", (UNARY, 0.8)),
        ("unary_from_labels", (IMAGE.astype(int) % 4, 3, 0.7)),
        ("unary_from_labels", (IMAGE % 4, 4, 0.7, False)),
        ("compute_unary", (IMAGE.astype(int) % 4, 5)),
        ("create_pairwise_gaussian", ((1, 2, 3), (4, 2, 5))),
        ("create_pairwise_bilateral", ((1, 2), (3, 4, 5), IMAGE, 2)),
        ("create_pairwise_bilateral", ((1, 2), 3, IMAGE, 0)),
        ("create_pairwise_bilateral", ((1, 2), (3,), IMAGE, 2)),
        ("create_pairwise_bilateral", ((1, 2), (3,), IMAGE)),
        ("_create_pairwise_gaussian_2d", (2, 3, (H, W))),
        ("_create_pairwise_bilateral_2d", (2, 3, 4, 5, 6, IMAGE)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(deprecated|As in pydensecrf)")
def test_helpers_agree_with_the_original(peer_utils, name, arguments):
    ours = getattr(utils, name)(*arguments)
    assert_allclose(ours, getattr(peer_utils, name)(*arguments), rtol=1e-6, atol=1e-6, strict=True)
    assert ours.flags.c_contiguous


@pytest.mark.parametrize(
    ("compat", "table"),
    [(1.5, -1.5 * np.eye(LABELS)), (VECTOR, np.diag(VECTOR)), (MATRIX, (MATRIX + MATRIX.T) / 2)],
)
def test_points_that_coincide_share_their_mean_probabilities(compat, table):
    """The lattice is exact for two far clusters of equal features, once it is normalised."""
    cluster = np.arange(N) % 3 == 0
    ties = cluster == cluster[:, None]
    ties = ties / ties.sum(axis=0)
    crf = dcrf.DenseCRF(N, LABELS)
    crf.setUnaryEnergy(UNARY)
    crf.addPairwiseEnergy([50.0 * cluster], compat)
    expected = softmax(-UNARY, axis=0)
    for _ in range(3):
        expected = softmax(-UNARY - table @ expected @ ties, axis=0)
    assert_allclose(crf.inference(3), expected, atol=1e-4)
    divergence = xlogy(expected, expected) + expected * (UNARY + table @ expected @ ties)
    assert crf.klDivergence(expected) == pytest.approx(divergence.sum(), abs=0.01)


def test_each_normalisation_divides_by_the_sums_that_it_names():
    def log_odds(normalization, shares):
        """Return what a step adds to the log odds of label 0, where it has the probabilities `shares`."""
        crf = dcrf.DenseCRF(N, 2)
        crf.addPairwiseEnergy(FEATURES, [-1, 0], normalization=normalization)
        probabilities = np.stack([shares, 1 - shares])
        crf.stepInference(probabilities)
        return np.log(probabilities[0] / probabilities[1])

    shares = UNARY[0].astype(float) / 3
    sums = log_odds(dcrf.NO_NORMALIZATION, np.ones(N))
    powers = {dcrf.NORMALIZE_BEFORE: 1, dcrf.NORMALIZE_AFTER: 0, dcrf.NORMALIZE_SYMMETRIC: 0.5}
    for normalization, power in powers.items():
        expected = log_odds(dcrf.NO_NORMALIZATION, shares / sums**power) / sums ** (1 - power)
        assert_allclose(log_odds(normalization, shares), expected, atol=1e-3)


def test_an_image_has_the_features_x_y_and_colour():
    y, x = np.divmod(np.arange(N), W)
    crf = dcrf.DenseCRF(N, LABELS)
    crf.setUnaryEnergy(UNARY)
    crf.addPairwiseEnergy([x / 0.7, y / 1.5], 0.5)
    crf.addPairwiseEnergy([x / 6, y / 3, *(IMAGE.reshape(N, 3) / (20, 30, 50)).T], 2)
    assert_close_on_average(image_crf().inference(3), crf.inference(3))


@pytest.mark.parametrize("layout", [np.asarray, np.ascontiguousarray, np.float64])
def test_steps_work_in_place_and_equal_inference(layout):
    crf = image_crf()
    probabilities, first, second = crf.startInference()
    assert isinstance(probabilities, eigen.MatrixXf)
    probabilities = layout(probabilities)
    for _ in range(2):
        crf.stepInference(probabilities, first, second)
    assert_allclose(probabilities, crf.inference(2), atol=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        np.float64,
        np.float16,
        np.int64,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda array: array.astype(">f4"),
        lambda array: np.broadcast_to(array, array.shape),  # read-only
        lambda array: np.repeat(array[::-1], 2, axis=0)[::-2],
    ],
)
def test_any_dtype_and_layout_gives_the_same_answer(convert):
    def answer(unary, image, compat, features):
        crf = image_crf(unary=unary, image=image, compat=compat)
        crf.addPairwiseEnergy(features, 1)
        return crf.inference(2)

    arrays = [UNARY.round(), IMAGE, MATRIX.round(), FEATURES.round()]
    assert_allclose(answer(*map(convert, arrays)), answer(*arrays), atol=1e-5)


def test_arrays_may_be_reused_once_they_are_given():
    unary, image, compat = UNARY.copy(order="F"), IMAGE.copy(), MATRIX.copy()
    crf = image_crf(unary=unary, image=image, compat=compat)
    before = crf.inference(2)
    assert_array_equal(unary, UNARY)
    unary[0] = image[0] = compat[0] = 9
    after = crf.inference(2)
    assert_array_equal(after, before)
    assert not np.shares_memory(after, before)


def test_unary_costs_in_every_form():
    crf = dcrf.DenseCRF(N, LABELS)
    assert_allclose(crf.inference(1), 1 / LABELS, atol=1e-6)
    weights = UNARY[:, :4]
    for set_costs, costs in [
        (lambda: crf.setUnary(dcrf.LogisticUnary(weights, FEATURES)), weights @ FEATURES),
        (lambda: crf.setUnary(dcrf.ConstUnary(UNARY)), UNARY),
        (lambda: crf.setUnaryEnergy(weights, FEATURES), weights @ FEATURES),
    ]:
        set_costs()
        assert_allclose(crf.inference(1), softmax(-costs, axis=0), atol=1e-4)


def test_an_infinite_cost_forbids_its_label():
    crf = image_crf(unary=np.where(np.arange(LABELS)[:, None] == 1, np.inf, UNARY))
    probabilities = crf.inference(2)
    assert not probabilities[1].any()
    assert np.isfinite(crf.klDivergence(probabilities))


@pytest.mark.parametrize(("w", "h", "labels"), [(1, 1, 2), (5, 1, 1), (0, 3, 2)])
def test_tiny_images(w, h, labels):
    crf = dcrf.DenseCRF2D(w, h, labels)
    crf.addPairwiseBilateral(3, 10, np.zeros((h, w, 3)), 1)
    assert_allclose(crf.inference(2), np.full((labels, w * h), 1 / labels), atol=1e-6)


def test_helpers_by_hand():
    unary = utils.unary_from_labels(np.uint8([[0, 1], [3, 2]]), 3, 0.8)
    expected = [[1 / 3, 0.8, 0.1, 0.1], [1 / 3, 0.1, 0.1, 0.8], [1 / 3, 0.1, 0.8, 0.1]]
    assert_allclose(np.exp(-unary), expected, rtol=1e-6)
    unary = utils.unary_from_labels([True, False], 2, 0.8, zero_unsure=False)
    assert_allclose(np.exp(-unary), [[0.2, 0.8], [0.8, 0.2]], rtol=1e-6)
    assert_allclose(np.exp(-utils.unary_from_softmax(np.float16([[0], [1]]))), [[1e-5], [1]], rtol=1e-5)
    with pytest.deprecated_call():
        assert utils.softmax_to_unary([[0], [1]]).tolist() == [[np.inf], [0]]
    features = utils.create_pairwise_bilateral(2, (1, 10), [[[1, 2]], [[30, 40]]], chdim=0)
    assert features.tolist() == [[0, 0], [0, 0.5], [1, 2], [3, 4]]
    assert_array_equal(eigen.matrixXf(MATRIX), MATRIX)
    assert_array_equal(eigen.vectorXf(VECTOR), VECTOR)


def test_likely_slips_get_a_warning():
    with pytest.warns(UserWarning, match="multiply it by 255"):
        image_crf(image=IMAGE / 255)
    with pytest.warns(UserWarning, match="the rest are left out"):
        image_crf().addPairwiseGaussian((1, 2, 3), 1)
    with pytest.warns(UserWarning, match="the missing ones are 1"):
        features = utils.create_pairwise_bilateral((1, 1), (2,), IMAGE, chdim=2)
    assert_array_equal(features[2:].T, IMAGE.reshape(N, 3) / (2, 1, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf: crf.setUnaryEnergy(UNARY.T), "so transpose it"),
        (lambda crf: crf.setUnaryEnergy(UNARY.reshape(LABELS, H, W)), r"\(labels, points\) = \(3, 104\)"),
        (lambda crf: crf.setUnaryEnergy(UNARY * np.nan), r"u\[0, 0\] is nan"),
        (lambda crf: crf.setUnaryEnergy(UNARY + np.inf), "inf for every label"),
        (lambda crf: crf.setUnaryEnergy(UNARY, FEATURES), r"\(labels, d\) and \(d, points\)"),
        (lambda crf: crf.setUnary(dcrf.ConstUnary(UNARY[:2])), r"u has shape \(2, 104\)"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES.T, 1), "so transpose it"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES[:0], 1), "features"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES * np.inf, 1), r"features\[0, 0\] is inf"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES, [1, 2]), r"compat has shape \(2,\)"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES, 1, kernel=3), "KernelType"),
        (lambda crf: crf.addPairwiseEnergy(FEATURES, 1, normalization=4), "NormalizationType"),
        (lambda crf: crf.addPairwiseGaussian(0, 1), "sxy is 0"),
        (lambda crf: crf.addPairwiseBilateral(1, (1, 2), IMAGE, 1), "srgb has shape"),
        (lambda crf: crf.addPairwiseBilateral(1, 1, IMAGE.swapaxes(0, 1), 1), "the width first"),
        (lambda crf: crf.addPairwiseBilateral(1, 1, IMAGE[..., :1], 1), "create_pairwise_bilateral"),
        (lambda crf: crf.stepInference(UNARY.T.copy()), "Q has shape"),
        (lambda crf: crf.inference(2.5), "niter is 2.5"),
        (lambda _: dcrf.DenseCRF2D(-1, 2, 2), "w is -1"),
        (lambda _: utils.unary_from_labels([0, -1], 2, 0.7), r"labels\[1\] is -1; expected 0 to 2"),
        (lambda _: utils.unary_from_labels([2], 2, 0.7, zero_unsure=False), "expected 0 to 1"),
        (lambda _: utils.unary_from_labels([1], 2, 1), "gt_prob is 1"),
        (lambda _: utils.unary_from_softmax(UNARY, scale=0), "scale is 0"),
        (lambda _: utils.create_pairwise_gaussian((1,), (2, 3)), "sdims has shape"),
        (lambda _: eigen.matrixXf(VECTOR), "expected a 2D float32 array"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(dcrf.DenseCRF2D(W, H, LABELS))


@pytest.mark.parametrize("module", [dcrf, utils])
def test_examples_run(module):
    failed, attempted = doctest.testmod(module, verbose=False)
    assert attempted and not failed


def test_wrong_types_are_named():
    crf = dcrf.DenseCRF(N, LABELS)
    with pytest.raises(TypeError, match="ConstUnary"):
        crf.setUnary(UNARY)
    with pytest.raises(TypeError, match="writable"):
        crf.stepInference(UNARY.tolist())
