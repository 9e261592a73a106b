"""The update: one code path for one rank or many, on any device."""

import copy
import math
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed

from frugalzero.compiler.function import Compiled
from frugalzero.errors import RunFailed
from frugalzero.learning import averaging, ranks
from frugalzero.learning.gradient import gradient
from frugalzero.learning.objective import Noise, Objective
from frugalzero.learning.optimizer import Optimizer, learning_rate
from frugalzero.learning.own_optimizer import OwnOptimizer
from frugalzero.learning.soap import Soap
from frugalzero.learning.supplied import SuppliedLoss
from frugalzero.learning.visits import Visits
from frugalzero.model.network import Network, Weights, load, seeded, to_array
from frugalzero.model.precision import without_tf32
from frugalzero.model.transfer import to_device
from frugalzero.parts.files import build_part
from frugalzero.replay.records import Batch, map_arrays
from frugalzero.replay.statistics import Statistics
from frugalzero.seeds import seed_for, stream_for
from frugalzero.settings.schema import OptimizerSettings
from frugalzero.settings.sections import LearnerSettings
from frugalzero.spec import Spec


class Step(NamedTuple):
    """Still on the device. Both are NaN where the update was skipped."""

    errors: Tensor  # [batch]
    metrics: Tensor  # by `Learner.metric_names`, joined so that they return to the host in one copy


def _optimizer(
    named: Mapping[str, Tensor], settings: OptimizerSettings, shared: bool
) -> Optimizer | OwnOptimizer | Soap:
    if settings.factory:
        return OwnOptimizer(named, settings)
    return Soap(named, settings, shared) if settings.type == "SOAP" else Optimizer(named, settings)


class Learner:
    """With `rank` given, it is one of the ranks of the default process group."""

    def __init__(
        self, settings: LearnerSettings, spec: Spec, device: str, rank: int | None = None
    ) -> None:
        self.settings, self.rank, self.updates = settings, rank, 0
        self.network, self._added = Network(settings.network, spec), None
        if settings.loss.factory:
            with seeded(seed_for(settings.network.seed, "loss")):
                self._added = SuppliedLoss(settings.loss, self.network).to(device)
        self.network.to(device)
        self.target = copy.deepcopy(self.network).eval().requires_grad_(False)
        # The online weights, then the copies that they pass through on the way to the target.
        lagging = {"lagging": copy.deepcopy(self.target)} if settings.train.target_lag else {}
        self._copies = {"online": self.network, **lagging, "target": self.target}
        self._chain = list(self._copies.values())
        # Those that are published: to act and be stored, and to reanalyze.
        self.acting, self.reanalyzing = self.network, self.target
        if settings.train.averaging:
            self.acting = self.reanalyzing = self._copies["average"] = copy.deepcopy(self.target)
        self._calibrated = False
        self._device, self._running = torch.device(device), self.network.running_statistics()
        self.metric_names: tuple[str, ...] = ()  # known from the first update on
        self._visits = None
        if (head := self.network.bonus_head) is not None:
            size = head.get_parameter("0.weight").shape[1]
            self._visits = Visits(size, settings.network.seed, rank is not None).to(device)
        objective = Objective(
            self.network,
            self.target,
            settings.train,
            settings.rl,
            settings.augmentation,
            rank is not None,
            self._added,
            build_part("value_target", settings.value_target)
            if settings.value_target.factory
            else None,
            self._visits,
        )
        self.optimizer = _optimizer(objective.parameters, settings.optimizer, rank is not None)
        self.gradient = Compiled(
            partial(gradient, objective),
            "the update",
            settings.train.compile,
            half=settings.train.precision == "bfloat16",
            unanimous=bool if rank is None else partial(ranks.unanimous, self._device),
        )

    def start_from(self, weights: Weights) -> None:
        for network in self._copies.values():
            network.load_weights(weights)
        self._calibrated = bool(self.network.calibrated)

    def adapt(self, statistics: Statistics) -> None:
        """Follow the data's scales. Weights that came from another run keep their own.

        Only their value range widens, since it fitted that run's returns.
        """
        if own := self.settings.train.load_model_path is None:
            for network in self._copies.values() if self.updates == 0 else [self.network]:
                network.set_scales(statistics.mean, statistics.variance)
        running = own and self.settings.network.model.reward_scale == "running"
        if statistics.rewarded and (running or not self._calibrated):
            typical = statistics.typical_reward
            if self._calibrated:  # the early rewards stay in the replay, and must still fit
                typical = max(typical, 1 / float(self.network.reward_scale))
            self._calibrated = True
            largest_return = statistics.largest_return if running else math.inf
            for network in self._copies.values():
                network.calibrate(typical, statistics.largest_reward, largest_return)
                network.calibrated.fill_(True)
        elif self.settings.network.model.reward_scale == "running":
            for network in self._copies.values():
                network.make_room(statistics.largest_return)

    def update(self, batch: Batch) -> Step:
        settings, tensor = self.settings, partial(to_device, device=self._device)
        noise = self._noise(len(batch.ids))
        with without_tf32(self._device):
            found = self.gradient(map_arrays(tensor, batch), map_arrays(tensor, noise))
        self._check_names(found.metric_names)
        reached = found.reached
        if self.rank is not None and not self.gradient.active:  # a user's part may branch on data
            reached = tuple(ranks.reduced(found.spoilt.new_tensor(reached)).bool().tolist())
        rate = learning_rate(
            settings.optimizer, self.updates, settings.online_updates, settings.total_updates
        )
        self.optimizer.step(found.clipped, reached, found.spoilt, rate)
        self.updates += 1
        if self.updates % settings.train.reanalyze_update_interval == 0:
            self._refresh_target()
        if span := settings.train.averaging:
            averaging.follow(self.acting, self.network, self.updates, span)
        return Step(found.errors, found.metrics)

    def _check_names(self, names: tuple[str, ...]) -> None:
        self.metric_names = self.metric_names or names
        if names != self.metric_names:
            changed = ", ".join(sorted({*names} ^ {*self.metric_names})) or "their order"
            raise RunFailed(f"The loss must give the same metrics in every update: see {changed}.")

    def _noise(self, size: int) -> Noise:
        settings, spec = self.settings, self.network.spec
        rng = stream_for(settings.network.seed, "update", self.rank or 0, self.updates)
        widths = (3 if spec.has("image") else 0, spec.dimensions)
        shapes = ((settings.rl.unroll_steps + 1, size, width) for width in widths)
        image, action = (rng.standard_normal(shape, np.float32) for shape in shapes)
        progress = np.array(self.updates / max(1, settings.total_updates), np.float32)
        return Noise(image, action, progress)

    def share_batch_statistics(self) -> None:
        """Give every rank the running batch-norm statistics of rank 0."""
        if self.rank is not None:
            for buffer in self._running:
                distributed.broadcast(buffer, 0)

    @torch.no_grad()
    def _refresh_target(self) -> None:
        self.share_batch_statistics()
        self.network.fit_value_unit()
        for newer, older in reversed(list(pairwise(self._chain))):
            torch._foreach_copy_(
                [*older.parameters(), *older.buffers()], [*newer.parameters(), *newer.buffers()]
            )

    def _tensors(self) -> Iterator[tuple[str, Tensor]]:
        for role, network in self._copies.items():
            yield from network.state_dict(prefix=f"{role}.").items()
        if self._added is not None:
            yield from self._added.state_dict(prefix="loss.").items()
        if self._visits is not None:
            yield from self._visits.state_dict(prefix="visits.").items()

    def state(self) -> Weights:
        arrays = {name: to_array(tensor) for name, tensor in self._tensors()}
        return arrays | self.optimizer.state() | {"updates": np.array(self.updates)}

    def restore(self, state: Weights) -> None:
        load(self._tensors(), state)
        self.optimizer.restore(state)
        self.updates = int(state["updates"])
        self._calibrated = bool(self.network.calibrated)
