"""Searches the stored states with the oldest targets again, under the target weights."""

from frugalzero.model.network import Network
from frugalzero.roles.messages import Reanalyze, Reanalyzed
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup
from frugalzero.search.planner import Planner
from frugalzero.seeds import stream_for


class Reanalyzer:
    def __init__(self, setup: Setup, device: str, replay: ReplayLink) -> None:
        self.config, self.replay = setup.config, replay
        self.planner = Planner(Network(setup.config, setup.spec).to(device), setup.config)

    def step(self, grant: Reanalyze) -> Reanalyzed:
        if grant.weights is not None:
            self.planner.network.load_weights(grant.weights)
        roots = self.replay.claim_oldest(grant.searches)
        rng = stream_for(self.config.env.base_seed, "reanalyze", grant.serial)
        plan = self.planner.plan(roots.stacks, roots.legal, rng, explore=True)
        self.replay.write_targets(roots.ids, plan.targets, grant.update)
        return Reanalyzed()

    def close(self) -> None:
        """It holds nothing."""
