import os
import subprocess
import sys
from pathlib import Path

from support import ROOT

from frugalzero.runtime.processes import end_session
from frugalzero.runtime.scratch import private_ray_environment, scratch_folder


def test_the_replay_serves_other_processes_and_a_remote_trainer_resumes_exactly(network):
    with scratch_folder() as scratch:
        extra = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
        extra["RAY_debug_dump_period_milliseconds"] = "200"
        check = subprocess.Popen(
            [
                *network.prefix,
                sys.executable,
                Path(__file__).with_name("services_check.py"),
                scratch,
            ],
            env=os.environ | private_ray_environment(scratch) | extra,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            assert check.communicate(timeout=240)[0].endswith("held\n")
        finally:
            end_session(check.pid)


def test_the_next_run_clears_a_killed_runs_folder_and_leaves_a_live_ones():
    script = (
        "import os; from frugalzero.runtime.scratch import scratch_folder\n"
        "with scratch_folder() as folder: print(folder, flush=True); os._exit(0)"
    )
    with scratch_folder() as live:
        left = Path(subprocess.check_output([sys.executable, "-c", script], text=True).strip())
        assert left.name.startswith("frugalzero-")
        with scratch_folder() as other:
            assert (left.exists(), live.exists(), other != live) == (False, True, True)
