"""`mode=eval`: play episodes with a stored agent, and write their scores and videos."""

import json
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean, pstdev

from frugalzero.errors import Refused, RunFailed
from frugalzero.host.signals import stoppable
from frugalzero.loggers.diagnosis import cut_off_note
from frugalzero.loggers.scores import figures_of, further_lines, worded
from frugalzero.loggers.terminal import say
from frugalzero.preflight.parts import Listener
from frugalzero.preflight.playing import for_evaluation
from frugalzero.preflight.stored import fit_agent, output_folder, read_agent
from frugalzero.roles.evaluator import Evaluator
from frugalzero.roles.messages import Evaluate
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.runtime.compute import computing
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import FINAL_EPISODES
from frugalzero.store import trust
from frugalzero.store.folder import write_videos, write_whole
from frugalzero.store.migrations import stamped


def evaluation_job(given: Given, job_number: int | None) -> float:
    stored, values = read_agent(given)
    if given.values.get("eval.n_episodes") == 0:
        raise Refused("eval.n_episodes=0 leaves mode=eval nothing to play.")
    values["eval.n_episodes"] = values["eval.n_episodes"] or FINAL_EPISODES
    groups = ("env", "baseline", *trust.ACTING, "callback")
    trust.require(values, groups, stored.path, given.trusts_code)
    with ExitStack() as cleanup:
        values, found, _, envs = for_evaluation(values, cleanup, given.trusts_code)
        config, tick = fit_agent(stored, values, found), stoppable(cleanup, bool(envs))
        folder, listener = output_folder(config, stored, job_number), Listener(config)
        with computing(config.threads, config.device), telling_of_compiling(say):
            evaluator = Evaluator(config, found.codec.spec, config.device, tick, envs)
            result = evaluator.step(Evaluate(stored.weights, 0, final=True))
    scores, figures = result.scores, figures_of(result)
    mean, spread = fmean(scores), pstdev(scores)
    facts = figures | {"mean": mean, "std": spread, "seeds": result.seeds}
    facts |= {"game": config.env.game, "model_path": str(stored.path)}
    facts |= {"max_episode_steps": config.eval.max_episode_steps}
    listener.hear({f"final/{name}": figure for name, figure in figures.items()}, say)
    for number, score in enumerate(scores if config.eval.verbose else ()):
        say(f"Episode {number}: {score:g}")
    if result.why_no_video:
        say(f"No recording: {result.why_no_video}")
    line = (
        f"Score {worded(figures)} over {len(scores)} episodes "
        f"(from {min(scores):.5g} to {max(scores):.5g}).{cut_off_note(config, result.cut_off)}"
    )
    try:
        write_videos(folder, result.videos, _earlier_episodes(folder / "eval.json"))
        write_whole(folder / "eval.json", json.dumps(stamped(facts), indent=1).encode())
        line += f" Written to {folder}"
    except OSError as error:
        raise RunFailed(f"It could not be written: {error}. Name another eval.save_path.") from None
    finally:
        for each in (*further_lines(figures), line):
            say(each)
    return mean


def _earlier_episodes(results: Path) -> int:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        return len(json.loads(results.read_bytes())["scores"])
    return 0
