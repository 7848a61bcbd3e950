import numpy as np
import pytest

from uqcore.present.wording import with_span
from uqcore.stats.inference.intervals import Estimate


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((0.9, 0.886, 0.912), "90% (89 to 91%)"),
        ((0.001, 0.0002, 0.004), "<1% (0.0 to 0.4%)"),
        ((1.0, 0.998, 1.0), "100% (99.8 to 100.0%)"),
        ((1.0, 1.0, 1.0), "100% (100 to 100%)"),
    ],
)
def test_a_narrow_range_does_not_read_as_a_certainty(figures, text):
    assert with_span(Estimate(*np.array([figures]).T), 0) == text
