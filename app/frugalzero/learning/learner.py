"""The update: one code path for one rank or many, on any device."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn

from frugalzero.errors import RunFailed
from frugalzero.fused import agreement
from frugalzero.fused.objective import FusedObjective
from frugalzero.learning.capture import Captured
from frugalzero.learning.curiosity import share_of_range
from frugalzero.learning.objective import Loss, Noise, Objective
from frugalzero.learning.optimizer import Optimizer, learning_rate
from frugalzero.learning.supplied import SuppliedLoss
from frugalzero.model.network import Network, Weights, load, seeded, to_array
from frugalzero.replay.records import Batch, map_arrays
from frugalzero.replay.statistics import Statistics
from frugalzero.seeds import seed_for, stream_for
from frugalzero.settings import speed
from frugalzero.settings.schema import Config
from frugalzero.spec import Spec

_SMALLEST_WEIGHT = 0.1


class Step(NamedTuple):
    """Still on the device. Both are NaN where the update was skipped."""

    errors: Tensor  # [batch]
    metrics: Tensor  # by `Learner.metric_names`, joined so that they return to the host in one copy


class _Inputs(NamedTuple):
    """All that differs from one update to the next."""

    batch: Batch
    noise: Noise
    rate: Any


class Learner:
    """With `rank` given, it is one of the ranks of the default process group."""

    def __init__(self, config: Config, spec: Spec, device: str, rank: int | None = None) -> None:
        self.config, self.rank, self.updates = config, rank, 0
        self.network, self._added = Network(config, spec), None
        if config.loss.factory:
            with seeded(seed_for(config.env.base_seed, "loss")):
                self._added = SuppliedLoss(config.loss, self.network).to(device)
        self.network.to(device)
        self.target = copy.deepcopy(self.network).eval().requires_grad_(False)
        # The online weights, then the copies that they pass through on the way to the target.
        lagging = [copy.deepcopy(self.target)] if config.train.target_lag else []
        self._copies = [self.network, *lagging, self.target]
        self._calibrated = False
        self._running = [b for name, b in self.network.named_buffers() if ".running_" in name]
        self.metric_names: tuple[str, ...] = ()  # known from the first update on
        self.fused_differs_in: str | None = None  # so that the plain objective was taken
        self._plain = objective = Objective(
            self.network,
            self.target,
            config.train,
            config.rl,
            config.augmentation,
            rank is not None,
            self._added,
        )
        self.optimizer = self._optimizer(objective)
        if config.train.compile and spec.has("image"):
            # The encoder holds most of the memory traffic, and compiles far sooner than the unroll.
            for network in (self.network, self.target):
                network.represent = torch.compile(network.represent, dynamic=False)  # type: ignore[method-assign]
        elif config.train.compile:
            objective.compile(fullgraph=rank is None, dynamic=False)
        self._captured = None
        if config.train.compile and rank is None:  # DDP exchanges gradients from Python
            self._captured = Captured(self._step, torch.device(device))
        self._objective: Callable[[Batch, Noise], Loss] | None = None  # chosen on the first batch

    def _optimizer(self, objective: nn.Module) -> Optimizer:
        config = self.config
        return Optimizer(list(objective.parameters()), config.optimizer, config.train.max_grad_norm)

    def _choose_objective(self, batch: Batch, noise: Noise) -> nn.Module:
        config, shared = self.config, self.rank is not None
        objective: nn.Module = self._plain
        fusing = batch.weight.is_cpu and speed.fuses_updates(config, self.network.spec)
        if fusing and self._fused_agrees(batch, noise):
            state = self.state()
            objective = FusedObjective(self.network, self.target, config.train, config.rl, shared)
            self.optimizer = self._optimizer(objective)
            self.restore(state)
        if not shared:
            return objective
        # A user's part may hold weights that the loss does not reach.
        unused = bool(config.parts.keys() & speed.TRAINED_PARTS)
        return nn.parallel.DistributedDataParallel(objective, find_unused_parameters=unused)

    def _fused_agrees(self, batch: Batch, noise: Noise) -> bool:
        found = agreement.difference(self.network, self.config.train, self.config.rl, batch, noise)
        if self.rank is not None:
            distributed.all_reduce(differing := torch.tensor(int(found is not None)))
            found = found or ("another rank's batch" if differing else None)
        self.fused_differs_in = found
        return not found

    def start_from(self, weights: Weights) -> None:
        for network in self._copies:
            network.load_weights(weights)
        self._calibrated = bool(self.network.calibrated)

    def adapt(self, statistics: Statistics) -> None:
        """Follow the data's scales. Weights that came from another run keep their own.

        Only their value range widens, since it fitted that run's returns.
        """
        if own := self.config.train.load_model_path is None:
            for network in self._copies if self.updates == 0 else [self.network]:
                network.set_scales(statistics.mean, statistics.variance)
        running = own and self.config.model.reward_scale == "running"
        if statistics.rewarded and (running or not self._calibrated):
            typical = statistics.typical_reward
            if self._calibrated:  # the early rewards stay in the replay, and must still fit
                typical = max(typical, 1 / float(self.network.reward_scale))
            self._calibrated = True
            largest_return = statistics.largest_return if running else math.inf
            for network in self._copies:
                network.calibrate(typical, statistics.largest_reward, largest_return)
                network.calibrated.fill_(True)
        elif self.config.model.reward_scale == "running" and statistics.largest_return < math.inf:
            for network in self._copies:
                network.make_room(statistics.largest_return)

    def update(self, batch: Batch) -> Step:
        config, noise = self.config, self._noise(len(batch.ids))
        rate = learning_rate(
            config.optimizer, self.updates, config.online_updates, config.total_updates
        )
        if self._captured:
            step = self._captured(_Inputs(batch, noise, np.array(rate, np.float32)))
        else:
            tensor = self.network.tensor
            step = self._step(_Inputs(map_arrays(tensor, batch), map_arrays(tensor, noise), rate))
        self.updates += 1
        if self.updates % self.config.train.reanalyze_update_interval == 0:
            self._refresh_target()
        return step

    def _step(self, inputs: _Inputs) -> Step:
        """Tensors alone, of fixed shapes. Nothing returns to the host."""
        batch, noise, rate = inputs
        largest = batch.weight.max()
        if self.rank is not None:
            distributed.all_reduce(largest, distributed.ReduceOp.MAX)
        batch = batch._replace(weight=(batch.weight / largest).clamp(min=_SMALLEST_WEIGHT))
        if self._objective is None:
            self._objective = self._choose_objective(batch, noise)
        before = [buffer.clone() for buffer in self._running]
        loss = self._objective(batch, noise)
        # 0 * loss carries a loss that is not finite into the gradients, and so to every rank.
        loss.total.backward(1 + 0 * loss.total.detach())
        norm = self.optimizer.step(rate)
        for buffer, old in zip(self._running, before, strict=True):
            torch.where(norm.isfinite(), buffer, old, out=buffer)
        metrics = loss.metrics | {"loss/gradient_norm": norm}
        self._check_names(tuple(metrics))
        nan_if_skipped = 0 * norm
        with torch.no_grad():
            values = torch.stack(list(metrics.values()))
        return Step(loss.errors + nan_if_skipped, values + nan_if_skipped)

    def _check_names(self, names: tuple[str, ...]) -> None:
        self.metric_names = self.metric_names or names
        if names != self.metric_names:
            changed = ", ".join(sorted({*names} ^ {*self.metric_names})) or "their order"
            raise RunFailed(f"The loss must give the same metrics in every update: see {changed}.")

    def _noise(self, size: int) -> Noise:
        config, spec = self.config, self.network.spec
        rng = stream_for(config.env.base_seed, "update", self.rank or 0, self.updates)
        widths = (3 if spec.has("image") else 0, 0 if spec.discrete else spec.action_size)
        shapes = ((config.rl.unroll_steps + 1, size, width) for width in widths)
        image, action = (rng.standard_normal(shape, np.float32) for shape in shapes)
        return Noise(image, action, np.array(share_of_range(config, self.updates), np.float32))

    def share_batch_statistics(self) -> None:
        """Give every rank the running batch-norm statistics of rank 0."""
        if self.rank is not None:
            for buffer in self._running:
                distributed.broadcast(buffer, 0)

    @torch.no_grad()
    def _refresh_target(self) -> None:
        self.share_batch_statistics()
        for newer, older in reversed(list(zip(self._copies, self._copies[1:], strict=False))):
            torch._foreach_copy_(
                [*older.parameters(), *older.buffers()], [*newer.parameters(), *newer.buffers()]
            )

    def _tensors(self) -> Iterator[tuple[str, Tensor]]:
        roles = ("online", "lagging", "target") if len(self._copies) == 3 else ("online", "target")
        for role, network in zip(roles, self._copies, strict=True):
            yield from network.state_dict(prefix=f"{role}.").items()
        names = [name for name, _ in self.network.named_parameters()]
        if self._added is not None:
            yield from self._added.state_dict(prefix="loss.").items()
            names += [name for name, _ in self._added.named_parameters(prefix="loss")]
        for kind, tensors in self.optimizer.state.items():
            if len(tensors) == 1:  # the fused objective's, which is stored as any other
                (joined,) = tensors
                tensors = self.network.split(joined) if joined.dim() else [joined] * len(names)
            for name, tensor in zip(names, tensors, strict=True):
                yield f"{kind}.{name}", tensor

    def state(self) -> Weights:
        arrays = {name: to_array(tensor) for name, tensor in self._tensors()}
        return arrays | {"updates": np.array(self.updates)}

    def restore(self, state: Weights) -> None:
        load(self._tensors(), state)
        self.updates = int(state["updates"])
        self._calibrated = bool(self.network.calibrated)
