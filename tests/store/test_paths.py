from pathlib import Path

import pytest

from frugalzero.errors import Refused
from frugalzero.store.paths import named_path

SETTINGS = {"env.game": "ALE/Pong-v5", "env.base_seed": 3, "tag": "../${oc.env:HOME}"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/r/${env.game}/seed${env.base_seed}/", "/r/ALE_Pong-v5/seed3"),
        ("/r/${tag}", "/r/oc.env_HOME"),
        ("/r/${now:day}", "/r/day"),
        (r"/r/\${tag}", "/r/${tag}"),
        ("/r/$5 {a}", "/r/$5 {a}"),
    ],
)
def test_a_setting_fills_one_part_of_a_path_as_text(text, expected):
    assert named_path("save_path", text, SETTINGS) == Path(expected)


@pytest.mark.parametrize("text", ["r/${env.gmae}", "r/${env.game"])
def test_what_cannot_be_filled_in_is_refused(text):
    with pytest.raises(Refused, match=r"save_path=r/.* cannot be filled in"):
        named_path("save_path", text, SETTINGS)
