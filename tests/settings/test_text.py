import re
import time

import pytest

from frugalzero.errors import Refused
from frugalzero.settings import text
from frugalzero.settings.loading import read_settings

CLEAN = "tag: café\nenv:\n  game: Acrobot-v1\n  n_skip: 2\n"
VALUES = {"tag": "café", "env.game": "Acrobot-v1", "env.n_skip": 2}


def read(tmp_path, data):
    path = tmp_path / "exp.yaml"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_settings(path, []).file


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.rstrip(),
        f"# @package _global_\n{CLEAN}",
        f"---\n{CLEAN}---\n",
        f"{CLEAN}model:\nrl: {{}}\n",
        "tag: café\nenv:\n  <<: {game: Acrobot-v1, n_skip: 7}\n  n_skip: 2\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    assert read(tmp_path, data) == VALUES


def test_a_path_may_have_a_tilde_spaces_and_accents(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mes expériences (1).yml").write_text(CLEAN, encoding="utf-8")
    assert read_settings(None, ["exp_config=~/mes expériences (1).yml"]).file == VALUES


def test_an_alias_repeats_its_anchor(tmp_path):
    values = read(tmp_path, "model:\n  value_support: &s {bins: 7}\n  reward_support: *s\n")
    assert values == {"model.value_support.bins": 7, "model.reward_support.bins": 7}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN + "  n_skip: 3\n", "n_skip is set twice"),
        (CLEAN + "env:\n  n_stack: 3\n", "env is set twice"),
        (CLEAN + "env.n_skip: 3\n", "env.n_skip is set twice"),
        ("env:\n\tgame: Pong\n", "not valid YAML by line 2: found character that cannot start"),
        ("tag:\xa0a\nthreads: 2\n", "not valid YAML by line 2"),
        ("env:\n  game: Pong\n   n_skip: 2\n", "not valid YAML by line 3"),
        ("trian:\n  batch_size: 4\n", "trian.batch_size is not a setting. Did you mean train."),
        (CLEAN + "  n_stack: four\n", "env.n_stack=four must be a whole number"),
        (CLEAN + "---\ntag: b\n", "it holds a second document"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        ("env.game=Pong\n", "an experiment file holds `key: value` lines"),
        ("tag: !!python/name:os.getcwd\n", "the tag"),
        ("threads: !!int x\n", "threads=x must be a whole number"),
        ("debug: &a [*a]\n", "over the limit"),
        ('save_path: "C:\\new"\n', "save_path='C:\\new' must be text"),
        ("format_version: 99\n", "it has format 99, which needs a newer"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(Refused, match=re.escape(f"exp.yaml: {message}")):
        read(tmp_path, data)


@pytest.mark.parametrize("data", ["", "# @package _global_\n"])
def test_an_empty_file_is_not_taken_for_the_defaults(tmp_path, data):
    with pytest.raises(Refused, match="holds no settings"):
        read(tmp_path, data)


def chain(length, width):
    links = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(length))
    return "a0: &a0 [x]\n" + "".join(links)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("#" * (text.MAX_BYTES + 1), "over 256 KiB"),
        ("debug: " + "[" * 25 + "]" * 25, "20 levels"),
        ("debug: " + "[" * 100_000, "nesting depth|20 levels"),
        (chain(200, width=1), "limit of 10,000 values"),
        (chain(12, width=9), "limit of 10,000 values"),
    ],
    ids=["size", "nesting", "endless nesting", "nesting through aliases", "expansion"],
)
def test_a_file_past_a_limit_is_refused_quickly(tmp_path, data, message):
    start = time.process_time()
    with pytest.raises(Refused, match=message):
        read(tmp_path, data)
    assert time.process_time() - start < 1
