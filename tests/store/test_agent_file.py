import json

import pytest
import safetensors.numpy
from safetensors import safe_open
from support import ROOT, train

import frugalzero
from frugalzero.errors import Refused

RELEASED = ROOT / "tests/data/runs/format_1/agent.safetensors"


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    train(folder, data__total_transitions=20)
    return folder / "agent.safetensors"


def refused(path, content, match):
    path.write_bytes(content)
    with pytest.raises(Refused, match=match):
        frugalzero.load_agent(path)


@pytest.mark.parametrize("byte", [b"\xff", b"\0"])
def test_overwritten_weights_are_refused_with_or_without_a_checksum(tmp_path, new, byte):
    for file in (new, RELEASED):
        content = file.read_bytes()
        header = 8 + int.from_bytes(content[:8], "little")
        refused(tmp_path / "a", content[:header].ljust(len(content), byte), "is damaged")


def test_one_changed_bit_or_setting_of_a_new_file_is_found(tmp_path, new):
    content = bytearray(new.read_bytes())
    refused(tmp_path / "a", content.replace(b"0.99,", b"0.19,"), "checksum is wrong")
    content[-100] ^= 1
    refused(tmp_path / "a", content, "checksum is wrong")


@pytest.mark.parametrize("name", ["config", "spaces", "format_version"])
@pytest.mark.parametrize("text", ["{cut", "[]", "{}", json.dumps("text"), None])
def test_damaged_metadata_of_a_released_file_is_refused(tmp_path, name, text):
    with safe_open(RELEASED, "numpy") as file:
        metadata = {k: v for k, v in (file.metadata() | {name: text}).items() if v}
    content = safetensors.numpy.save(safetensors.numpy.load_file(RELEASED), metadata)
    refused(tmp_path / "a", content, "is damaged|not a FrugalZero agent")
