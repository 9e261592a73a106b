"""Updates beside those of the last release, which git brings back. Each side is a process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.timing import Figure, in_turns
from benchmarks.workloads import SMALL_PONG, SMALL_WALKER_PIXELS, WALKER

RELEASE = "59d33f0"
ROOT = Path(__file__).parents[1]
PRESETS = {
    "dmc_state_cpu": (WALKER, ">= 1.6"),
    "atari_cpu": (SMALL_PONG, ">= 1.6"),
    "dmc_image_cpu": (SMALL_WALKER_PIXELS, ">= 1"),
}
# What today's preset must be told, to make the update that the release's made.
_SAME_WORK = {
    "dmc_state_cpu": {
        "optimizer.type": "AdamW",
        "rl.curiosity": 0.0,
        "train.averaging": 0,
        "train.policy_target": "candidates",
        "model.decoder": False,
        "model.raw_means": False,
        "model.act_embed_shape": 16,
        "model.reward_support.bins": 21,
        "model.value_support.bins": 51,
    }
}
_SERVE = """
import sys
from benchmarks.timing import per_second
from benchmarks.update import updating
from benchmarks.workloads import preset
from frugalzero.runtime.compute import computing
from frugalzero.spec import Part, Spec
with computing(1, "cpu"):
    update = updating(preset({name!r}) | {{"device": "cpu"}} | {changes!r}, {spec!r})
    for _ in sys.stdin:
        print(per_second(update), flush=True)
"""


@contextmanager
def _serving(checkout: Path, code: str) -> Iterator[Callable[[], float]]:
    variables = os.environ | {"PYTHONPATH": str(checkout / "app")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=checkout, env=variables, **pipes
    ) as side:

        def rate() -> float:
            print(file=side.stdin, flush=True)
            return float(side.stdout.readline())

        yield rate


def beside_the_release() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        for name, (spec, target) in PRESETS.items():
            changes = {ROOT: _SAME_WORK.get(name, {}), Path(released): {}}
            codes = {x: _SERVE.format(name=name, spec=spec, changes=changes[x]) for x in changes}
            with ExitStack() as stack:
                sides = [stack.enter_context(_serving(*each)) for each in codes.items()]
                now, then = in_turns(*sides)
            detail = f"{1000 / now:.1f} and {1000 / then:.1f} ms"
            yield Figure(f"update_vs_release_{name}", now / then, target, detail)
