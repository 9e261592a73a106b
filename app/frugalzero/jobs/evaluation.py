"""`mode=eval`: play episodes with a stored agent, and write their scores and videos."""

import json
from statistics import fmean, pstdev

from frugalzero.envs.probe import probe
from frugalzero.errors import Refused, RunFailed
from frugalzero.jobs.fitting import check_spaces, check_unchanged, over_stored
from frugalzero.jobs.sizing import check_search_memory
from frugalzero.outputs import agent_file
from frugalzero.outputs.diagnosis import cut_off_note
from frugalzero.outputs.folder import write_whole
from frugalzero.outputs.paths import named_path
from frugalzero.outputs.printing import say
from frugalzero.roles.evaluator import Evaluator
from frugalzero.roles.messages import Evaluate
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.runtime.compute import computing
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import HARDWARE_KEYS, env_settings, resolve
from frugalzero.settings.schema import AUTO, flatten

# How the agent was trained says nothing of how it is to be evaluated here.
_AFRESH = dict.fromkeys(HARDWARE_KEYS, AUTO) | {
    "ddp.world_size": 1,
    "ddp.training_size": 1,
    "eval.save_path": None,
}


def evaluation_job(given: Given, job_number: int | None) -> float:
    if not given.values.get("eval.model_path"):
        raise Refused("mode=eval needs eval.model_path: a run folder or an agent file.")
    stored = agent_file.read(given.values["eval.model_path"])
    values = over_stored(stored.settings | _AFRESH, given)
    found = probe(env_settings(values))
    check_spaces(found.codec, stored.spaces, stored.path)
    config = resolve(values, found.codec.spec, found.episode_limit)
    check_unchanged(config, stored.settings, ("agent_name", "model.", "env.n_stack"), stored.path)
    check_search_memory(config, found.codec.spec)
    folder = stored.path.parent / "eval"
    if config.eval.save_path:
        folder = named_path("eval.save_path", config.eval.save_path, flatten(config))
    if job_number is not None:
        folder /= str(job_number)
    if config.eval.save_path:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"eval.save_path cannot be written: {error}") from None

    with computing(config.threads, config.device), telling_of_compiling(say):
        evaluator = Evaluator(config, found.codec.spec, config.device, lambda: None)
        result = evaluator.step(Evaluate(stored.weights, 0, final=True))
    scores = result.scores
    mean, spread = fmean(scores), pstdev(scores)
    facts = {"mean": mean, "std": spread, "scores": scores, "seeds": result.seeds}
    facts |= {"game": config.env.game, "model_path": str(stored.path)}
    facts |= {"cut_off": result.cut_off, "max_episode_steps": config.eval.max_episode_steps}
    for number, score in enumerate(scores if config.eval.verbose else ()):
        say(f"Episode {number}: {score:g}")
    if result.why_no_video:
        say(f"No recording: {result.why_no_video}")
    line = (
        f"Score {mean:.5g} +- {spread:.3g} over {len(scores)} episodes "
        f"(from {min(scores):.5g} to {max(scores):.5g}).{cut_off_note(config, result.cut_off)}"
    )
    try:
        write_whole(folder / "eval.json", json.dumps(facts, indent=1).encode())
        for number, video in enumerate(result.videos):
            write_whole(folder / f"episode_{number}.mp4", video)
        line += f" Written to {folder}"
    except OSError as error:
        raise RunFailed(f"It could not be written: {error}. Name another eval.save_path.") from None
    finally:
        say(line)
    return mean
