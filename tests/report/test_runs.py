import pytest

from frugalzero.report.page import write_report
from frugalzero.report.runs import find_runs


def test_a_killed_run_is_read_up_to_its_last_whole_line_and_sorted(tmp_path, write_run):
    with (write_run("deep/killed", 80, status=None) / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"frames": 7, "eval/score": NaN}\n{"frames": 200000, "eval/sco')
    (run,), _ = find_runs(tmp_path)
    assert (run.name, run.status, run.frames) == ("deep/killed", "unfinished", 100_000)
    assert (run.final_score, run.best_score) == (None, 80)
    assert run.score_by_frames.tolist() == [[25_000 * n, 20 * n] for n in (1, 2, 3, 4)]


def test_a_broken_run_is_named_and_a_stray_configuration_is_ignored(tmp_path, write_run):
    write_run("good")
    (write_run("broken") / "config.yaml").write_text("env: [")
    (write_run("empty") / "config.yaml").write_text("")
    (tmp_path / "config.yaml").write_text("env: {game: Pong}")
    runs, unreadable = find_runs(tmp_path)
    assert ([run.name for run in runs], unreadable) == (["good"], ["broken", "empty"])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.yaml", "env: &a {game: Pong, self: *a}"),
        ("summary.json", '{"status": "finished", "wall_seconds": 1e300, "final_score": 1e308}'),
        ("metrics.jsonl", f'{{"frames": 1{"0" * 400}, "eval/score": 1}}'),
        ("metrics.jsonl", "[" * 100_000),
    ],
    ids=["endless", "huge time", "huge count", "deep"],
)
def test_whatever_became_of_one_run_the_others_are_reported(tmp_path, write_run, file, content):
    write_run("good")
    (write_run("damaged") / file).write_text(content)
    page = write_report(tmp_path).read_text()
    assert "good" in page
    assert "damaged" in page
