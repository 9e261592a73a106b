"""A policy's two exported forms, and the check that they act as it does."""

import io
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from frugalzero.envs.actions import Ranges
from frugalzero.envs.observations import MASK_KEY
from frugalzero.errors import RunFailed
from frugalzero.export.policy import Policy, head_output, input_name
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
        self.names = [*map(input_name, policy.codec.leaves), *[MASK_KEY] * masked]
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
                output_names=["action"],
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
        if self.masked:
            every = np.ones((len(arrays[0]), codec.spec.action_size), bool)
            arrays.append(every if legal is None else legal)
        return dict(zip(self.names, arrays, strict=True))

    def act(self, stacks: Observation, legal: Array | None) -> Array:
        """The ONNX graph's actions, as the core names them."""
        return self._encoded(self.session.run(None, self.inputs(stacks, legal))[0])

    def _encoded(self, actions: Array) -> Array:
        space = self.policy.codec.actions
        if isinstance(space, Ranges) and space.count_beyond(actions):
            raise RunFailed("The exported policy leaves the bounds. Please report this.")
        return np.array([space.encode(action) for action in actions])

    @torch.no_grad()
    def check(self, stacks: Observation, legal: Array | None) -> Array:
        """`act`, held to the agent's own reading of these states and its own choice of actions."""
        codec = self.policy.codec
        tensors = {name: torch.from_numpy(x) for name, x in stacks.items()}
        output = sampling.masked(head_output(self.policy.network, tensors).numpy(), legal)
        favourites = sampling.favourite(output, codec.spec.discrete)
        own = self._encoded(np.array([codec.action(action) for action in favourites]))
        inputs = map(torch.from_numpy, self.inputs(stacks, legal).values())
        found = self.act(stacks, legal), self._encoded(self._program(*inputs).numpy())
        for name, actions in zip(self.files, found, strict=True):
            if codec.spec.discrete:  # rounding may break a tie either way
                misses = output.max(1) - output[np.arange(len(output)), actions]
            else:
                misses = np.abs(actions - own).max(1) / 2
            if wrong := np.count_nonzero(~(misses <= _TOLERANCE)):
                raise RunFailed(
                    f"{name} differs from the agent in {wrong} of {len(misses)} states, so nothing "
                    "was written. Please report this, with config.yaml."
                )
        return found[0]
