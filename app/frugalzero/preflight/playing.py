"""The environment before a job starts: its check, what it demands, and who else plays in it."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple

from frugalzero.envs.codec import Codec
from frugalzero.envs.group import open_envs
from frugalzero.envs.probe import Probe, probe, probe_and_keep
from frugalzero.envs.steps import Envs
from frugalzero.errors import Refused
from frugalzero.preflight.fit import check_spaces
from frugalzero.runtime.rig import RigProcess, rig_process
from frugalzero.settings.resolve import env_settings, with_defaults
from frugalzero.store import agent_file, trust


class Checked(NamedTuple):
    values: dict[str, Any]  # with what the environment demands
    found: Probe
    # With `env.instances`, what was checked stays open until the job's cleanup closes:
    rig: RigProcess | None = None  # for training
    envs: Envs | None = None  # for the modes that do not train


def for_training(values: dict[str, Any], cleanup: ExitStack, leave: bool) -> Checked:
    settings, known = env_settings(values), with_defaults(values)
    if not settings.instances:
        return _fitted(values, probe(settings, known["eval.baseline"]), leave)
    rig = cleanup.enter_context(rig_process())
    found = rig.ask("probe", settings, known["eval.baseline"], _renders(known))
    return _fitted(values, found, leave)._replace(rig=rig)


def for_evaluation(values: dict[str, Any], cleanup: ExitStack, leave: bool) -> Checked:
    settings, known = env_settings(values), with_defaults(values)
    if not settings.instances:
        return _fitted(values, probe(settings, known["eval.baseline"]), leave)
    render = _renders(known)
    found, player = probe_and_keep(settings, known["eval.baseline"], render)
    count = min(settings.instances, known["data.num_envs"])
    envs = open_envs(settings, count, training=False, render=int(render), begun=player)
    cleanup.enter_context(closing(envs))
    return _fitted(values, found, leave)._replace(envs=envs)


def without_playing(values: dict[str, Any], codec: Codec) -> Checked:
    return Checked(
        values, Probe(codec.remembering(with_defaults(values)["model.memory"]), None, ())
    )


def _renders(known: dict[str, Any]) -> bool:
    return bool(known["eval.videos"] or known["data.save_video"]) and not known["env.real_time"]


def _fitted(values: dict[str, Any], found: Probe, leave: bool) -> Checked:
    known, fixed = with_defaults(values), {}
    if instances := known["env.instances"]:
        count = min(instances, known["data.num_envs"] * known["actors.data_worker"])
        fixed = {"actors.data_worker": 1, "data.num_envs": count, "data.env_processes": False}
    if known["env.real_time"]:  # drawing would hold up the actions
        fixed |= {"eval.videos": 0, "data.save_video": False, "data.sync": False}
    if known["eval.opponent"] and found.codec.spec.players == 2:
        try:
            stored = agent_file.read(known["eval.opponent"])
            check_spaces(found.codec, stored.spaces, stored.path)
            trust.require(stored.settings, trust.ACTING, stored.path, leave)
        except Refused as error:
            raise Refused(f"eval.opponent: {error}") from None
    codec = found.codec.remembering(known["model.memory"])
    return Checked(values | fixed | found.demands, replace(found, codec=codec))
