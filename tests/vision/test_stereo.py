import numpy as np
import pytest

from cliquecut import vision
from cliquecut.vision._planes import planar_proposals


@pytest.mark.parametrize("channels", [1, 3])
def test_proposals_recover_a_plane_at_every_pixel(channels):
    y, x = np.indices((41, 53))
    plane = 3 + 0.1 * x + 0.05 * y
    image = np.zeros((*plane.shape, channels), np.float32)
    proposals = list(planar_proposals(image, np.rint(plane).astype(int), np.ones(plane.shape, bool)))
    assert np.abs(np.array(proposals[1:]) - plane).max() < 0.1


@pytest.mark.parametrize("height", [1, 2, 25])
def test_threads_do_not_change_disparities(height):
    texture = np.random.default_rng(0).integers(256, size=(height, 44), dtype=np.uint8)
    one, two = (vision.stereo(texture[:, :41], texture[:, 3:], 6, threads=count) for count in (1, 2))
    assert np.array_equal(one, two)
    assert np.median(one) == 3


def test_no_threads_are_refused():
    with pytest.raises(ValueError, match="threads"):
        vision.stereo(np.zeros((4, 9)), np.zeros((4, 9)), 2, threads=0)
