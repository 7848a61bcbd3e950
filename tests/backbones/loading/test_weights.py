import json
from dataclasses import asdict, replace

import pytest

from tests.backbones.builders import TINY
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.record import Backbone, Preprocessing
from uqcore.errors import UserError


def test_the_key_follows_what_changes_an_embedding_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("UQCORE_WEIGHTS", str(tmp_path))
    file = tmp_path / "tiny" / "model.safetensors"
    file.parent.mkdir()
    file.write_bytes(b"first")
    key = find_model(TINY).key
    assert find_model(replace(TINY, name="other", weights=str(file))).key == key
    for change in ({"pooling": "mean"}, {"preprocessing": Preprocessing(40, 32)}):
        assert find_model(replace(TINY, **change)).key != key
    file.write_bytes(b"second")
    assert find_model(TINY).key != key


def test_a_wrong_path_never_falls_back_to_the_hub(tmp_path):
    with pytest.raises(UserError, match="are not at"):
        find_model(replace(BACKBONES["resnet50"], weights=str(tmp_path / "gone.pth")))


@pytest.mark.parametrize(("access", "remedy"), [("open", "can reach"), ("gated", "hf auth login")])
def test_a_failed_download_gives_the_remedy(monkeypatch, access, remedy):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match=remedy):
        find_model(replace(TINY, hub="nobody/tiny", access=access))


@pytest.mark.parametrize("record", BACKBONES.values(), ids=BACKBONES)
def test_a_record_survives_json(record):
    assert Backbone.from_fields(json.loads(json.dumps(asdict(record)))) == record
