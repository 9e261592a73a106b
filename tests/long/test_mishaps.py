"""`make chaos`: 1,000 seeded faults in and between the lives of single-process runs.

Such a run is exact, so each must end with the weights of one that was left in peace.
"""

import multiprocessing
import os
import random
import signal
import time
from contextlib import suppress

import pytest
from launching import small
from mishaps import MISHAPS
from support import TOYS, contents, resume, rows, same, saved, summary, train, weights

from frugalzero.errors import JobError, Refused, RunFailed

pytestmark = pytest.mark.chaos

RUNS, LIVES = 20, 25  # each life has a mishap and a signal
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
SECONDS = 60
RUN = {
    "env__factory": f"{TOYS}:counting",
    "data__total_transitions": 12_000,
    "data__buffer_size": 500,
    "train__start_transitions": 20,
    "train__save_ckpt_interval": 10,
    "train__eval_interval": 50,
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(folder, **RUN)
    return folder


def live(folder):
    """Slowed, so that the budget outlasts the faults."""
    try:
        train(folder, resume="auto", env__kwargs={"delay": 0.001}, **RUN)
    except JobError as error:
        print(error, flush=True)
        os._exit(error.exit_status)


def newest(folder):
    return max((int(path.name) for path in folder.glob("checkpoints/" + "[0-9]" * 6)), default=0)


def wait_for_checkpoints(run, folder, count):
    goal, deadline = newest(folder) + count, time.monotonic() + SECONDS
    while newest(folder) < goal:
        assert run.is_alive() and time.monotonic() < deadline
        time.sleep(0.005)


def attempts_that_must_change_nothing(folder):
    before = contents(folder)
    with pytest.raises(Refused, match="already holds a run"):
        train(folder)
    with pytest.raises(Refused, match=r"train\.batch_size"):
        resume(folder, train__batch_size=10**9)
    with pytest.raises(RunFailed, match="as it was"):
        resume(folder, train__policy_loss_coeff=1e30, train__policy_gradient_scale=1e30)
    assert contents(folder) == before


def losing_frames_costs_nothing_else(folder, rng):
    before = weights(folder)
    for file in rng.sample(sorted(folder.glob("checkpoints/frames/*.safetensors")), 3):
        file.write_bytes(b"damage")
    resume(folder)
    assert same(weights(folder), before)
    assert resume(folder, data__total_transitions=12_100)["status"] == "finished"


@pytest.mark.parametrize("seed", range(RUNS))
def test_no_mishap_or_signal_hangs_a_run_or_loses_its_work(tmp_path, unbroken, seed):
    rng, folder, kept = random.Random(seed), tmp_path / "run", []
    for life in range(LIVES):
        run = multiprocessing.get_context("fork").Process(target=live, args=(folder,), daemon=True)
        run.start()
        try:
            wait_for_checkpoints(run, folder, 1)
            time.sleep(rng.uniform(0, 0.05))
            if mishap := rng.choice([*MISHAPS, None, None]):
                kept += mishap(folder, rng) or []
            else:
                folder = folder.rename(tmp_path / f"renamed {life}")
            wait_for_checkpoints(run, folder, 2)  # the first may have been under way
            time.sleep(rng.uniform(0, 0.05))
            seen = 0
            with suppress(ValueError):  # a row is being written
                seen = max(row["updates"] for row in rows(folder))
            number = rng.choice(SIGNALS)
            print(life, mishap.__name__ if mishap else "rename", number.name, "at update", seen)
            os.kill(run.pid, number)
            run.join(SECONDS)
            assert run.exitcode == (-number if number == signal.SIGKILL else 128 + number)
        finally:
            run.kill()
        lost = seen - saved(folder, "trainer")["updates"]
        assert lost <= (RUN["train__save_ckpt_interval"] if number == signal.SIGKILL else 0)
        assert [path.name for path in tmp_path.iterdir()] == [folder.name]
    attempts_that_must_change_nothing(folder)
    best = resume(folder, env__kwargs={"delay": 0})["best_score"]
    assert resume(folder, eval__n_episodes=0)["best_score"] == best
    assert same(weights(folder), weights(unbroken))
    assert same(weights(folder, "best"), weights(unbroken, "best"))
    assert same(saved(folder, "replay"), saved(unbroken, "replay"))
    losing_frames_costs_nothing_else(folder, rng)
    assert all((folder / file).read_text() == "mine" for file in kept)
    logged = [row["updates"] for row in rows(folder, "loss/total")]
    assert logged == sorted(set(logged))


def test_under_ray_a_run_follows_its_folder_and_saves_when_its_terminal_closes(tmp_path, launch):
    old, new = tmp_path / "old", tmp_path / "new"
    run = launch(old, small(old, env__kwargs={"delay": 0.005}, wandb__mode="offline", **RUN))
    run.until(lambda: newest(old) > 1)
    run.folder = old.rename(new)
    before = run.updates()
    run.until(lambda: run.updates() > before + 30)
    before = run.updates()
    os.killpg(run.driver.pid, signal.SIGHUP)
    assert run.end(SECONDS) == 129, run.output
    assert saved(new, "trainer")["updates"] == summary(new)["updates"] >= before
    assert not old.exists()
    assert resume(new, ray__single_process=True, env__kwargs={"delay": 0})["updates"] == 3000
