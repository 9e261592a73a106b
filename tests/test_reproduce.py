import shutil

from support import ROOT, SMALL, arguments, summary

from frugalzero.report.page import write_page
from reproduce import curves, manual, plan
from reproduce.running import run_missing


def test_a_run_leaves_a_curve_and_is_not_made_again(tmp_path):
    runs, kept = tmp_path / "runs", tmp_path / "curves"
    shrunk = {k: v for k, v in SMALL.items() if k not in ("device", "wandb.mode", "eval.videos")}
    good = plan.control("walker_stand", 1)
    good = good._replace(settings=(*good.settings, *arguments(shrunk), "train.eval_interval=10"))
    bad = good._replace(game="no_such_task")
    untimed = plan.timed("CartPole-v1", 0)[1]

    assert run_missing([bad, untimed, good], runs, kept) == [bad, untimed]
    run, ended = curves.read(kept, good), summary(runs / good.name)
    assert run.final_score == round(ended["final_score"], 2)
    assert run.frames == ended["frames"] == 240
    assert len(run.score_by_frames) >= 3
    alone, larger = curves.finals(kept, good, ["policy_alone", "larger_search"])
    assert alone != larger
    assert ended["hardware"]["processor"] in curves.path(kept, good).read_text()
    assert "TD-MPC2" in write_page(tmp_path, [run]).read_text()

    shutil.rmtree(runs)  # as on another machine
    assert run_missing([good], runs, kept) == []
    assert not runs.exists()


def test_the_results_page_shows_the_committed_curves(tmp_path):
    kept, page = ROOT / "reproduce" / "curves", ROOT / "docs" / "results.md"
    made = [job for job in plan.JOBS if curves.path(kept, job).exists()]
    assert {curves.path(kept, job) for job in made} == set(kept.rglob("*.csv"))
    copy = tmp_path / page.name
    copy.write_text(page.read_text().replace("| Boxing |", "| outdated |"))
    assert copy.read_text() != page.read_text()
    manual.update(copy, kept)
    assert copy.read_text() == page.read_text()
