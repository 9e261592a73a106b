import base64
import csv
import html
import re

import numpy as np
import pytest

from frugalzero.errors import Refused
from frugalzero.report.figures import band
from frugalzero.report.page import write_report


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_is_self_contained_with_its_figures_and_tables_beside_it(tmp_path, write_run):
    walker = {"env": "DMC", "game": "walker_walk"}
    write_run("a", -10, env=walker)
    write_run("b", -30, env=walker)
    write_run("c", status="failed", env=walker)
    (write_run("d", status=None, env=walker) / "metrics.jsonl").write_text("")
    write_run("e", 12.1, env={"env": "Atari", "game": "Boxing"})
    page = write_report(tmp_path).read_text(encoding="utf-8")

    links = [link for link in re.findall(r'(?:src|href)="([^"]*)"', page) if link[0] != "#"]
    embedded = [base64.b64decode(link.removeprefix("data:image/png;base64,")) for link in links]
    names = ("report-profile.png", "report-Atari-Boxing.png", "report-DMC-walker_walk.png")
    assert embedded == [(tmp_path / name).read_bytes() for name in names]
    for text in (">failed</mark>", ">unfinished</mark>", "published by the TD-MPC2", "DQN Zoo"):
        assert text in page
    _, group, atari = table(tmp_path / "report.csv")
    assert (group["runs"], group["finished"], group["final_mean"]) == ("4", "2", "-20.0")
    assert (group["final_mean_low"], group["final_mean_high"]) == ("-30.0", "-10.0")
    assert float(atari["final_mean"]) == pytest.approx(1)
    ours, *others = table(tmp_path / "report-atari.csv")
    assert (ours["game"], ours["score"], ours["source"]) == ("Boxing", "12.1", "")
    assert {row["agent"] for row in others} > {"IRIS", "MuZero"}
    statuses = [run["status"] for run in table(tmp_path / "report-runs.csv")]
    assert statuses[-2:] == ["failed", "unfinished"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_and_tags_stay_text(tmp_path, write_run):
    tag, game = r"=1+1<script>$\nosuch{$ 試", "@a/../<i>$^^$"
    write_run("-<u>", tag=tag, env={"game": game})
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert not re.search("<script>|<i>|<u>", page)
    assert html.escape(tag) in page
    (run,) = table(tmp_path / "report-runs.csv")
    assert (run["tag"], run["game"], run["run"]) == ("'" + tag, "'" + game, "'-<u>")
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_a_run_that_has_recorded_nothing_can_be_reported_on_by_itself(write_run):
    folder = write_run("just-started", status=None)
    (folder / "metrics.jsonl").write_text("")
    assert "just-started" in write_report(folder).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [".", "missing"])
def test_a_folder_without_runs_is_refused(tmp_path, name):
    with pytest.raises(Refused, match=r"report\.runs"):
        write_report(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_a_curve_is_interpolated_but_never_extended():
    x, ys = band([np.array([[0, 0], [4, 8]]), np.array([[1, 5], [2, 7]])])
    assert x.tolist() == [0, 1, 2, 4]
    np.testing.assert_array_equal(ys, [[0, 2, 4, 8], [np.nan, 5, 7, np.nan]])
