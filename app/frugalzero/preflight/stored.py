"""A stored agent under this command's settings, for the modes that do not train."""

from pathlib import Path
from typing import Any

from frugalzero.envs.probe import Probe
from frugalzero.errors import Refused
from frugalzero.preflight.fit import check_spaces, check_unchanged, over_stored
from frugalzero.preflight.sizes import check_search_memory
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import HARDWARE_KEYS, resolve
from frugalzero.settings.schema import AUTO, Config, flatten
from frugalzero.store import agent_file, trust
from frugalzero.store.agent_file import AgentFile
from frugalzero.store.folder import AGENT
from frugalzero.store.paths import named_path

# How the agent was trained says nothing of how it is to be used here.
_AFRESH = dict.fromkeys(HARDWARE_KEYS, AUTO) | {
    "ddp.world_size": 1,
    "ddp.training_size": 1,
    "eval.save_path": None,
}


def read_agent(given: Given) -> tuple[AgentFile, dict[str, Any]]:
    if not given.values.get("eval.model_path"):
        mode = given.values["mode"]
        raise Refused(f"mode={mode} needs eval.model_path: a run folder or an agent file.")
    stored = agent_file.read(given.values["eval.model_path"])
    trust.note_what_was_named(given)
    trust.recognise_own_run(stored.path.parent)
    return stored, over_stored(stored.settings | _AFRESH, given)


def fit_agent(stored: AgentFile, values: dict[str, Any], found: Probe) -> Config:
    check_spaces(found.codec, stored.spaces, stored.path)
    config = resolve(values, found.codec.spec, found.episode_limit, cheap=found.cheap)
    check_unchanged(config, stored.settings, ("agent_name", "model.", "env.n_stack"), stored.path)
    check_search_memory(config, found.codec.spec)
    return config


def output_folder(config: Config, stored: AgentFile, job_number: int | None) -> Path:
    """Agents that lie side by side get one each."""
    path = stored.path
    shares = path.name != AGENT and any(x != path for x in path.parent.glob("*.safetensors"))
    folder = path.parent / (f"{config.mode}-{path.stem}" if shares else config.mode)
    if config.eval.save_path:
        folder = named_path("eval.save_path", config.eval.save_path, flatten(config))
    if job_number is not None:
        folder /= str(job_number)
    if config.eval.save_path:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"eval.save_path cannot be written: {error}") from None
    return folder
