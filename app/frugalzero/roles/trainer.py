"""One trainer rank: fetches batches, updates, and returns priorities."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch

from frugalzero.learning.learner import Learner
from frugalzero.replay.pool import FramePool
from frugalzero.roles.messages import Begin, Save, Saved, Train, Trained
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup
from frugalzero.settings.sections import for_learner


class Trainer:
    def __init__(
        self,
        setup: Setup,
        rank: int,
        device: str,
        replay: ReplayLink,
        pool: FramePool,
        tick: Callable[[], None],
    ) -> None:
        config = setup.config
        self.leads, self.replay, self.pool, self.tick = rank == 0, replay, pool, tick
        self.batch_size = config.train.batch_size // config.ddp.ranks
        self.learner = Learner(
            for_learner(config), setup.spec, device, rank if config.ddp.ranks > 1 else None
        )

    def step(self, grant: Begin | Train | Save) -> Trained | Saved:
        learner = self.learner
        if isinstance(grant, Train):
            return self._train(grant)
        if isinstance(grant, Save):
            return Saved(learner.acting.weights(), learner.state())
        if grant.state is not None:
            learner.restore(grant.state)
        elif grant.weights is not None:
            learner.start_from(grant.weights)
        if not self.leads:
            return Trained(None, None)
        return Trained(learner.acting.weights(), learner.reanalyzing.weights())

    def close(self) -> None:
        """It holds nothing."""

    def _train(self, grant: Train) -> Trained:
        learner = self.learner
        learner.gradient.notice_changes()
        learner.adapt(grant.statistics)
        asked = time.perf_counter()
        batches = self.replay.batches(
            grant.updates, self.batch_size, learner.updates, self.pool.reader
        )
        starved = time.perf_counter() - asked
        steps = []
        for batch in batches:
            steps.append(learner.update(batch._replace(frames=self.pool.gather(batch.frames))))
            self.tick()
        learner.share_batch_statistics()
        # The one return to the host in a whole grant.
        errors = torch.cat([step.errors for step in steps]).cpu().numpy()
        metrics = torch.stack([step.metrics for step in steps]).cpu().numpy()
        asked = time.perf_counter()
        self.replay.update_priorities(np.concatenate([batch.ids for batch in batches]), errors)
        starved += time.perf_counter() - asked
        applied = metrics[np.isfinite(metrics[:, learner.metric_names.index("loss/gradient_norm")])]
        means = zip(
            learner.metric_names, applied.mean(0).tolist() if len(applied) else (), strict=False
        )
        return Trained(
            learner.acting.weights() if self.leads and grant.publish else None,
            learner.reanalyzing.weights() if self.leads and grant.publish_target else None,
            {name: mean for name, mean in means if math.isfinite(mean)},
            len(metrics) - len(applied),
            starved,
            learner.gradient.active,
        )
