"""How volumes are worded."""

import pytest

from tumorseg.units import millilitres


@pytest.mark.parametrize(
    ("volume_ml", "words"), [(0, "0.0"), (0.001, "< 0.01"), (0.04, "0.04"), (70.98, "71.0")]
)
def test_a_volume_reads_as_zero_only_if_nothing_is_there(volume_ml, words):
    assert millilitres(volume_ml) == words
