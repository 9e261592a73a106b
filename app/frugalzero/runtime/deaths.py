"""What Ray knows of a role that has died: its reason, and the output that it kept."""

import re
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from frugalzero.roles.messages import Name
from frugalzero.runtime.worker import Failure

_MOST_OF_A_REASON, _MOST_OF_A_FILE = 300, 20_000  # characters


def died(name: Name, error: RayError | None = None) -> Failure:
    if error is None:
        return Failure(f"{name} died: its process was killed, or crashed.", True, lost=True)
    # Ray opens with a line that fits any death, and the actor's ids, which are indented.
    lines = [
        line for line in str(error).splitlines() if re.match(r"(?!The actor died unex)\S", line)
    ]
    reason = " ".join(lines)
    if len(reason) > _MOST_OF_A_REASON:
        reason = f"{reason[:_MOST_OF_A_REASON].rpartition(' ')[0]} ... (more in logs/{name}.log)"
    return Failure(
        f"{name} died. Ray says: {reason.rstrip('.')}.", True, lost=True, details=str(error)
    )


class LastWords:
    """What a process wrote past Python, such as the trace of a crash, stays on its node."""

    def __init__(self) -> None:
        self._asked: dict[Any, Name] = {}

    def ask(self, name: Name, place: dict[str, Any]) -> None:
        for node in ray.nodes():
            if node["Alive"] and node["NodeID"] == place.get("node"):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                task = ray.remote(_read).options(num_cpus=0, scheduling_strategy=there)
                logs = Path(node["RayletSocketName"]).parents[1] / "logs"
                self._asked[task.remote(logs, place["pid"])] = name

    def heard(self, seconds: float) -> dict[Name, str]:
        """Those that have come, after at most so long."""
        calls, texts = list(self._asked), {}
        for call in ray.wait(calls, num_returns=len(calls), timeout=seconds)[0] if calls else ():
            name = self._asked.pop(call)
            try:
                texts[name] = f"Ray's own log of the process:\n{ray.get(call)}"
            except RayError as error:
                texts[name] = f"Ray's own log of the process is lost: {error}"
        return texts


def _read(logs: Path, pid: int) -> str:
    files = sorted(logs.glob(f"worker-*-{pid}.*"))
    return "".join(file.read_text(errors="replace")[-_MOST_OF_A_FILE:] for file in files)
