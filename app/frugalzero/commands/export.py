"""`mode=export`: an agent's policy as ONNX and as a torch program, checked and scored."""

import json
from contextlib import ExitStack
from statistics import fmean

import numpy as np

from frugalzero.datasets.run_source import RunSource
from frugalzero.envs.codec import Codec
from frugalzero.envs.probe import Probe, probe
from frugalzero.errors import Refused, RunFailed
from frugalzero.export.distilling import distil
from frugalzero.export.graphs import OPSET, Graphs
from frugalzero.export.policy import Policy
from frugalzero.host.extras import require
from frugalzero.host.signals import stoppable
from frugalzero.loggers.diagnosis import cut_off_note
from frugalzero.loggers.terminal import say
from frugalzero.model.network import Network
from frugalzero.preflight.playing import for_evaluation, without_playing
from frugalzero.preflight.stored import fit_agent, output_folder, read_agent
from frugalzero.replay.buffer import Replay
from frugalzero.replay.synthetic import observations
from frugalzero.roles.evaluator import Evaluator
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.runtime.compute import computing
from frugalzero.runtime.scratch import scratch_folder
from frugalzero.settings.given import Given
from frugalzero.settings.schema import flatten
from frugalzero.spec import Array, Observation
from frugalzero.store import trust
from frugalzero.store.agent_file import AgentFile
from frugalzero.store.folder import write_whole
from frugalzero.store.migrations import stamped

LARGEST_LOSS = 0.1  # of the search's score, before the policy is distilled
_CHECKED_STEPS, _CHECKED_STATES = 50, 64
_USUAL_DTYPES = {"numbers": "float32", "grid": "float32", "one_hot": "int64", "image": "uint8"}


def export_job(given: Given, job_number: int | None) -> float | None:
    require("export", "mode=export")
    stored, values = read_agent(given)
    values["device"] = "cpu"
    groups = (*trust.ACTING, *["env"] * bool(values["eval.n_episodes"]))
    trust.require(values, groups, stored.path, given.trusts_code)
    values["eval.baseline"], values["train.warm_up"] = None, "random"  # it is not played here
    with ExitStack() as cleanup:
        values, found, _, envs = (
            for_evaluation(values, cleanup, given.trusts_code)
            if values["eval.n_episodes"]
            else without_playing(values, Codec.from_json(stored.spaces))
        )
        config, tick = fit_agent(stored, values, found), stoppable(cleanup, bool(envs))
        folder = output_folder(config, stored, job_number)
        cleanup.enter_context(computing(config.threads, "cpu"))
        cleanup.enter_context(telling_of_compiling(say))
        evaluator = Evaluator(config, found.codec.spec, "cpu", tick, envs)
        evaluator.planner.network.load_weights(stored.weights)
        exporter = _Exporter(stored, found, evaluator, cleanup, given.trusts_code)
        graphs, facts = exporter.scored() if config.eval.n_episodes else exporter.unscored()
    facts |= {"game": config.env.game, "model_path": str(stored.path), "opset": OPSET}
    for side, ends in (
        ("inputs", graphs.session.get_inputs()),
        ("outputs", graphs.session.get_outputs()),
    ):
        facts[side] = {end.name: {"type": end.type, "shape": end.shape} for end in ends}
        say(f"{side.title()}: {', '.join(f'{e.name} {e.type} {e.shape}' for e in ends)}")
    try:
        for name, content in graphs.files.items():
            write_whole(folder / name, content)
        write_whole(folder / "export.json", json.dumps(stamped(facts), indent=1).encode())
    except OSError as error:
        raise RunFailed(f"It could not be written: {error}. Name another eval.save_path.") from None
    say(f"Checked under onnxruntime and torch. Written to {folder}: {', '.join(graphs.files)}")
    score: float | None = facts["policy_score"]  # type: ignore[assignment]
    return score


class _Exporter:
    def __init__(
        self, stored: AgentFile, found: Probe, evaluator: Evaluator, cleanup: ExitStack, leave: bool
    ) -> None:
        self._leave = leave  # to run the code that the agent names
        self.stored, self.found, self.evaluator, self.cleanup = stored, found, evaluator, cleanup
        self.config, self.network = evaluator.config, evaluator.planner.network

    def unscored(self) -> tuple[Graphs, dict[str, object]]:
        """Without the environment, the states to check on are the replay's or invented."""
        if replay := self._replay():
            roots = replay.states(_CHECKED_STATES)
            assert isinstance(roots.stacks, dict)
            stacks, legal = roots.stacks, roots.legal
            masked = replay.masked or bool(self.stored.masked)
        else:
            stacks, legal, masked = self._invented(), None, self._gives_masks()
        graphs = self._graphs(self.network, masked)
        graphs.check(stacks, legal if masked else None)
        say("No episode was played. For the scores, give eval.n_episodes.")
        return graphs, {"search_score": None, "policy_score": None, "distilled": False}

    def _gives_masks(self) -> bool:
        """Where the file does not say, the environment is asked. A needless mask does no harm."""
        if self.stored.masked is not None or not self.found.codec.spec.flags:
            return bool(self.stored.masked)
        try:
            trust.require(flatten(self.config), ["env"], self.stored.path, self._leave)
            return probe(self.config.env).masked
        except Refused:
            say("This file does not say if its environment gives masks, so the export takes one.")
            return True

    def scored(self) -> tuple[Graphs, dict[str, object]]:
        searched, masked = (
            self.evaluator.scores("final"),
            self.found.masked or bool(self.stored.masked),
        )
        search, graphs = fmean(searched.scores), self._graphs(self.network, masked)
        score, distilled = self._play(graphs, "final"), False
        if score < search - LARGEST_LOSS * abs(search):
            say(f"The policy scores {score:.5g}, and the search {search:.5g}.")
            if replay := self._replay():
                say("Distilling the search into the policy, on the replay's states.")
                taught = distil(self.evaluator.planner, replay, self.config.env.base_seed)
                student = self._graphs(taught, masked)
                # On other episodes than those that are reported.
                distilled = self._play(student, "export") > self._play(graphs, "export")
                if distilled:
                    graphs, score = student, self._play(student, "final")
                else:
                    say("That did not help, so the policy stays as it was.")
            else:
                say("In its run folder, the policy could be distilled from the replay.")
        say(
            f"Over {len(searched.scores)} episodes the exported policy scores {score:.5g}, and the "
            f"search {search:.5g}.{cut_off_note(self.config, searched.cut_off)}"
        )
        return graphs, {"search_score": search, "policy_score": score, "distilled": distilled}

    def _graphs(self, network: Network, masked: bool) -> Graphs:
        codec = self.found.codec
        dtypes = self.found.dtypes or [_USUAL_DTYPES[leaf.kind] for leaf in codec.leaves]
        policy = Policy(network, codec, self.config.env.n_stack)
        return Graphs(policy, [np.dtype(dtype) for dtype in dtypes], masked)

    def _play(self, graphs: Graphs, label: str) -> float:
        """Through onnxruntime. The first steps of the episodes are also the states checked."""
        steps = 0

        def act(stacks: Observation, legal: Array | None) -> Array:
            nonlocal steps
            if legal is not None and not graphs.masked:
                raise Refused("The environment must give its action_mask from the first step on.")
            steps += 1
            return (graphs.check if steps <= _CHECKED_STEPS else graphs.act)(stacks, legal)

        return fmean(self.evaluator.scores(label, act).scores)

    def _replay(self) -> Replay | None:
        try:
            source = RunSource(
                self.stored.path.parent, self.cleanup.enter_context(scratch_folder())
            )
        except (Refused, OSError):
            return None
        same = source.codec.to_json() == self.found.codec.to_json()
        return (
            source.replay if same and source.config.env.n_stack == self.config.env.n_stack else None
        )

    def _invented(self) -> Observation:
        codec, shape = self.found.codec, (_CHECKED_STATES, self.config.env.n_stack)
        stacks = observations(codec.spec, shape, np.random.default_rng(0))
        begin = 0
        for leaf in codec.flat:
            for size in leaf.sizes or leaf.model_shape:
                block, begin = stacks["vector"][..., begin : begin + size], begin + size
                if leaf.sizes:
                    block[:] = block == block.max(-1, keepdims=True)
        return stacks
