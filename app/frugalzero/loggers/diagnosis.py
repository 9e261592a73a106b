"""A run's closing lines: its score, where the time went, and what to do next."""

import sys
from collections.abc import Mapping
from typing import Any

from frugalzero.loggers.scores import further_lines, worded
from frugalzero.settings.schema import Config

_ROLES = {
    "trainer": "the trainer",
    "data": "collection",
    "reanalyze": "reanalysis",
    "evaluator": "evaluation",
    "replay": "the replay",
}
_REMEDIES = {
    "trainer": "lower train.replay_ratio, or with more hardware raise ddp.world_size or threads",
    "data": "raise data.num_envs, or with spare cores actors.data_worker",
    "reanalyze": "raise reanalyze.max_age, or with spare cores actors.batch_worker",
    "evaluator": "raise train.eval_interval, or lower train.eval_n_episode",
    "replay": "lower train.batch_size or env.obs_shape, or use data.storage=memory",
}


def program() -> str:
    return "python main.py" if sys.argv[0].endswith("main.py") else "frugalzero"


def bottleneck(seconds: Mapping[str, float], taking_turns: bool) -> str:
    """The role that took the most time or, side by side, that kept the trainer waiting."""
    if taking_turns:
        return max(_ROLES, key=lambda kind: seconds.get(f"busy/{kind}", 0))
    kind = max(_ROLES, key=lambda kind: seconds.get(f"held/{kind}", 0))
    return kind if seconds.get(f"held/{kind}", 0) > 0.25 * seconds["training"] else "trainer"


def cut_off_note(config: Config, episodes: int) -> str:
    """To follow a score."""
    cap = f"eval.max_episode_steps={config.eval.max_episode_steps}"
    return f" {episodes} of the episodes had not ended, and were cut off at {cap}." * bool(episodes)


def closing_lines(config: Config, summary: Mapping[str, Any], quoted_folder: str) -> list[str]:
    outcome = "Finished without a final evaluation"
    if final := summary["final"]:
        outcome = (
            f"Final score {worded(final)} over {len(final['scores'])} episodes "
            f"(best {summary['best_score']:.5g})"
        )
    lines = [
        f"{outcome}, after {summary['transitions']:,} transitions, "
        f"{summary['updates']:,} updates and {summary['wall_seconds']:,.0f} s."
        + cut_off_note(config, summary["cut_off"]),
        *further_lines(final),
    ]
    seconds = summary["seconds"]
    if training := seconds.get("training"):
        busy = ", ".join(
            f"{label} {min(1, seconds[f'busy/{kind}'] / training):.0%}"
            for kind, label in _ROLES.items()
            if f"busy/{kind}" in seconds
        )
        slowest = bottleneck(seconds, config.ray.single_process)
        lines += [
            f"Training took {training:,.0f} s, and start and end the rest. Busy: {busy}.",
            f"The pace was set by {_ROLES[slowest]}. For more speed, {_REMEDIES[slowest]}.",
        ]
    more = 2 * config.data.total_transitions
    longer = f"resume={quoted_folder}" + f" data.total_transitions={more}" * bool(more)
    if config.train.stop_score is not None:
        longer += " train.stop_score=null"
    if config.offline or config.train.training_steps is not None:
        steps = 2 * config.online_updates or config.total_updates
        longer += f" train.training_steps={steps}"
    return [
        *lines,
        f"To evaluate: {program()} mode=eval eval.model_path={quoted_folder}",
        f"To train on: {program()} {longer}",
    ]
