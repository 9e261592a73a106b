"""A policy's two exported forms, and the check that they act as it does."""

import io
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from frugalzero.envs.observations import MASK_KEY
from frugalzero.envs.rows import row_of
from frugalzero.errors import RunFailed
from frugalzero.export.memory import inputs_for, state_after
from frugalzero.export.policy import Policy, head_output, name_of
from frugalzero.model import sampling
from frugalzero.spec import Array, Observation

OPSET = 18
_TOLERANCE = 1e-3  # of an action's range, or between the logits of two actions


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter speaks of its own workings."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


class Graphs:
    """Both are loaded back from the bytes that the files will hold."""

    def __init__(self, policy: Policy, dtypes: list[np.dtype], masked: bool) -> None:
        """`dtypes`: those in which the environment gives each leaf."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the import starts reporting to its makers
        import onnxruntime
        from onnx_ir.passes.common import ClearMetadataAndDocStringPass

        self.policy, self.dtypes, self.masked = policy.eval(), dtypes, masked
        remembers, members = policy.memory is not None, policy.codec.actions.members
        self.names = [name_of("observation", leaf.path) for leaf in policy.codec.leaves]
        self.names += ["memory", "reward"] * remembers + [MASK_KEY] * masked
        outputs = [name_of("action", each.path) for each in members] + ["next_memory"] * remembers
        shapes = {part.name: (2, policy.n_stack, *part.shape) for part in policy.codec.spec.parts}
        blank = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        example = tuple(map(torch.from_numpy, self.inputs(blank, None).values()))
        free = (tuple({0: torch.export.Dim("batch")} for _ in example),)
        with _quietly():
            program = torch.export.export(policy, example, dynamic_shapes=free)
            for node in program.graph.nodes:
                node.meta.pop("stack_trace", None)  # it names this machine's files
            torch.export.save(program, saved := io.BytesIO())
            converted = torch.onnx.export(
                program,
                input_names=self.names,
                output_names=outputs,
                dynamic_shapes=free,
                opset_version=OPSET,
                verbose=False,
            )
            assert converted is not None
            ClearMetadataAndDocStringPass()(converted.model)
            self.files = {
                "policy.onnx": converted.model_proto.SerializeToString(),
                "policy.pt2": saved.getvalue(),
            }
            self._program = torch.export.load(io.BytesIO(self.files["policy.pt2"])).module()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session = onnxruntime.InferenceSession(
            self.files["policy.onnx"], options, providers=["CPUExecutionProvider"]
        )

    def inputs(self, stacks: Observation, legal: Array | None) -> dict[str, Array]:
        """What the environment gave, from the planner's [n, n_stack, ...]."""
        codec, n_stack = self.policy.codec, self.policy.n_stack
        raw = codec.raw({name: x.reshape(-1, *x.shape[2:]) for name, x in stacks.items()})
        lead = (-1, n_stack) if n_stack > 1 else (-1,)
        arrays = [
            raw[leaf.path].reshape(*lead, *leaf.shape).astype(dtype, order="C")
            for leaf, dtype in zip(codec.leaves, self.dtypes, strict=True)
        ]
        if self.policy.memory is not None:
            arrays += inputs_for(stacks, codec.spec)
        if self.masked:
            every = np.ones((len(arrays[0]), codec.spec.flags), bool)
            arrays.append(every if legal is None else legal)
        return dict(zip(self.names, arrays, strict=True))

    def act(self, stacks: Observation, legal: Array | None) -> Array:
        """The ONNX graph's actions, as the core names them."""
        return self._encoded(self.session.run(None, self.inputs(stacks, legal)))

    def _encoded(self, outputs: Sequence[Array]) -> Array:
        space = self.policy.codec.actions
        actions = space.nested(outputs[: len(space.members)])
        if space.count_beyond(actions):
            raise RunFailed("The exported policy leaves the bounds. Please report this.")
        return np.array([space.encode(row_of(actions, row)) for row in range(len(outputs[0]))])

    @torch.no_grad()
    def check(self, stacks: Observation, legal: Array | None) -> Array:
        """`act`, held to the agent's own reading of these states and its own choice of actions."""
        tensors = {name: torch.from_numpy(x) for name, x in stacks.items()}
        output = sampling.masked(head_output(self.policy.network, tensors).numpy(), legal)
        inputs = self.inputs(stacks, legal)
        program = self._program(*map(torch.from_numpy, inputs.values()))
        program = [each.numpy() for each in (program if isinstance(program, tuple) else [program])]
        found = self.session.run(None, inputs), program
        for name, outputs in zip(self.files, found, strict=True):
            if wrong := np.count_nonzero(~(self._misses(stacks, output, outputs) <= _TOLERANCE)):
                raise RunFailed(
                    f"{name} differs from the agent in {wrong} of {len(output)} states, so nothing "
                    "was written. Please report this, with config.yaml."
                )
        return self._encoded(found[0])

    def _misses(self, stacks: Observation, output: Array, outputs: Sequence[Array]) -> Array:
        codec, actions = self.policy.codec, self._encoded(outputs)
        spec, favourites = codec.spec, sampling.favourite(output, codec.spec)
        # By their logits, since rounding may break a tie either way.
        logits = output[:, 2 * spec.dimensions :]
        best, taken = (
            np.take_along_axis(logits, sampling.flags_of(each, spec), 1)
            for each in (favourites, actions)
        )
        misses = [best - taken]
        if spec.dimensions:
            own = np.array([codec.actions.encode(codec.action(each)) for each in favourites])
            misses.append(np.abs(actions - own)[:, : spec.dimensions] / 2)
        if self.policy.memory is not None:
            acted = actions.copy()
            if spec.dimensions:  # before any rounding to whole numbers
                acted[:, : spec.dimensions] = favourites[:, : spec.dimensions]
            due = state_after(stacks, acted, spec)
            misses.append(np.abs(outputs[-1] - due) / (1 + np.abs(due).max(1, keepdims=True)))
        return np.asarray(np.concatenate(misses, 1).max(1))
