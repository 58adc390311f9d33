import numpy as np
import pytest

from pykaldi_sat.frontend.spectrum import Spectrum, filter_bank


@pytest.mark.parametrize(("count", "high"), [(5, 7600), (72, 7600), (24, 3600), (400, 300)])  # the last has empty bands
def test_a_filter_bank_gives_the_product_with_all_its_weights(random, count, high):
    bank, power = filter_bank(Spectrum(), count, 20, high), random.random((9, 257), np.float32)
    np.testing.assert_allclose(bank.apply(power), power @ bank.weights, rtol=1e-5)


@pytest.mark.parametrize("snip_edges", [True, False])
@pytest.mark.parametrize(("length", "shift"), [(50, 20), (32, 8), (64, 10)])
def test_the_nearest_usual_frame_is_the_one_that_a_click_is_loudest_in(snip_edges, length, shift):
    other = Spectrum(frame_length=length, frame_shift=shift, snip_edges=snip_edges, remove_dc_offset=False)
    centre = 7 * other.shift + (other.length if snip_edges else other.shift) // 2
    click = np.eye(1, 8000, centre, np.float32)[0]
    loudest, usual = (own.compute(click)[0].sum(axis=1).argmax() for own in (other, other.usual))
    assert loudest == 7 and other.usual.nearest(other, 8)[7] == usual
