"""A finished run's final episodes again, with the policy alone and with a larger search."""

import json
import sys
from pathlib import Path
from statistics import fmean

from frugalzero.envs.codec import Codec
from frugalzero.roles.evaluator import Evaluator
from frugalzero.runtime.compute import computing
from frugalzero.settings.schema import Config, assemble
from frugalzero.store import agent_file
from frugalzero.store.folder import write_whole
from reproduce.curves import SEARCHES_FILE
from reproduce.plan import LARGER_SEARCH


def main(folder: Path) -> None:
    stored = agent_file.read(folder)
    config = assemble(Config, stored.settings | {"mcts.eval_factor": LARGER_SEARCH})
    with computing(1, "cpu"):
        evaluator = Evaluator(config, Codec.from_json(stored.spaces).spec, "cpu", lambda: None)
        evaluator.planner.network.load_weights(stored.weights)
        actors = {"policy_alone": evaluator.planner.react, "larger_search": None}
        scores = {name: fmean(evaluator.scores("final", it).scores) for name, it in actors.items()}
    write_whole(folder / SEARCHES_FILE, json.dumps(scores).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
