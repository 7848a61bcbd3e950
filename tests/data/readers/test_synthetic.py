import pytest

from tests.data.builders import hashed
from uqcore.data.images.decoding import pixel_hash
from uqcore.data.readers.synthetic import STYLES, synthetic_source
from uqcore.data.splits import with_roles


@pytest.mark.parametrize("modality", STYLES)
def test_generated_patients_are_independent_and_marked(modality):
    source = with_roles(hashed(synthetic_source(modality, 120)), 0)
    assert (source.synthetic, source.modality) == (True, modality)
    assert source.cases["hash"].is_unique
    assert source.cases["group"].nunique() == 60
    assert source.cases["labels"].nunique() == len(source.classes)


@pytest.mark.parametrize("modality", STYLES)
def test_a_picture_is_drawn_the_same_each_time(modality):
    source = hashed(synthetic_source(modality, 8))
    loaders = source.pixels.loaders(list(source.cases["image"]))
    assert [pixel_hash(load(None).image) for load in loaders] == list(source.cases["hash"])
