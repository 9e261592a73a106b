"""Searches the stored states with the oldest targets again, under the target weights."""

from frugalzero.replay.pool import FramePool
from frugalzero.roles.messages import Reanalyze, Reanalyzed
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup
from frugalzero.search.planner import training_planner
from frugalzero.seeds import stream_for


class Reanalyzer:
    def __init__(self, setup: Setup, device: str, replay: ReplayLink, pool: FramePool) -> None:
        self.config, self.replay, self.pool = setup.config, replay, pool
        self.planner = training_planner(setup.config, setup.spec, device)

    def step(self, grant: Reanalyze) -> Reanalyzed:
        if grant.weights is not None:
            self.planner.network.load_weights(grant.weights)
        self.planner.latents.step.notice_changes()
        roots = self.replay.claim_oldest(grant.searches, self.pool.reader)
        rng = stream_for(self.config.env.base_seed, "reanalyze", grant.serial)
        stacks = self.pool.gather(roots.stacks)
        logged = roots.action if self.config.offline else None
        plan = self.planner.plan(stacks, roots.legal, rng, explore=True, logged=logged)
        self.replay.write_targets(roots.ids, plan.targets, grant.update)
        return Reanalyzed()

    def close(self) -> None:
        """It holds nothing."""
