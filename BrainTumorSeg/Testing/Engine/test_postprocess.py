"""The filter of Maani et al., and that it drops nothing unseen."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tumorseg.inference.postprocess import NO_LIMITS, Limits, postprocess
from tumorseg.regions import Region

PAPER = {
    Region.WT: Limits(500, 0.1, 10),
    Region.TC: Limits(150, 0.1, 10),
    Region.ET: Limits(100, 0.1, 10),
}


def bars(*lengths, probability=0.9):
    """Separate components of these numbers of voxels."""
    volume = np.zeros((2 * len(lengths), 1, 1000), np.float32)
    for index, length in enumerate(lengths):
        volume[2 * index, 0, :length] = probability
    return volume


@pytest.mark.parametrize(
    ("region", "least"), [(Region.WT, 500), (Region.TC, 150), (Region.ET, 100)]
)
def test_limits_are_volumes_whatever_the_voxel(region, least):
    result = postprocess({region: bars(least // 2, least // 2 - 1)}, 2.0, PAPER)
    assert result.masks[region].sum() == least // 2
    (candidate,) = result.candidates
    assert (candidate.region, candidate.volume_ml) == (region, (least - 2) / 1000)
    assert candidate.confidence == pytest.approx(0.9)
    assert candidate.reason.startswith("smaller than")


def test_only_the_ten_largest_stay():
    result = postprocess({Region.WT: bars(*range(600, 612))}, 1, PAPER)
    assert [candidate.volume_ml for candidate in result.candidates] == [0.601, 0.6]


def test_a_doubtful_component_becomes_a_candidate():
    probabilities = np.concatenate([bars(600), bars(900, probability=0.6)])
    result = postprocess({Region.WT: probabilities}, 1, {Region.WT: Limits(confidence=0.7)})
    assert result.masks[Region.WT].sum() == 600
    assert [candidate.reason for candidate in result.candidates] == ["mean probability under 0.7"]


def test_a_small_lesion_stays_whole_around_enhancement_that_stays():
    result = postprocess(dict(zip(Region, (bars(300), bars(0), bars(120)), strict=True)), 1, PAPER)
    assert [int(result.masks[region].sum()) for region in Region] == [300, 120, 120]
    assert not result.candidates


def test_nothing_found_gives_empty_masks():
    result = postprocess(dict.fromkeys(Region, bars(0)), 1)
    assert not any(mask.any() for mask in result.masks.values())


@given(st.integers(0, 1000), st.sets(st.sampled_from(Region), min_size=1), st.booleans())
def test_regions_nest_and_every_voxel_found_is_kept_or_listed(seed, regions, filtered):
    noise = np.random.default_rng(seed).standard_normal((3, 20, 21, 22))
    fields = 0.3 + 1.5 * ndimage.gaussian_filter(noise, (0, 1.2, 1.2, 1.2))
    probabilities = {
        region: field for region, field in zip(Region, fields, strict=True) if region in regions
    }
    result = postprocess(probabilities, 8, PAPER if filtered else NO_LIMITS)
    for outer, inner in pairwise(result.masks.values()):
        assert not (inner & ~outer).any()
    assert filtered or not result.candidates
    for region, field in probabilities.items():
        seen = result.masks[region].copy()
        for candidate in (c for c in result.candidates if c.region == region):
            assert not (seen[candidate.box] & candidate.mask).any()
            seen[candidate.box] |= candidate.mask
        assert seen[field >= 0.5].all()
