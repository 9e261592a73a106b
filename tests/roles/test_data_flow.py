"""The real storage, replay and data workers, with a counting environment and a counting policy."""

from contextlib import closing

import numpy as np
import pytest
from support import TOYS, same, set_up

from frugalzero.model.network import Network
from frugalzero.replay.records import map_arrays
from frugalzero.roles import messages as m
from frugalzero.roles.data_worker import DataWorker
from frugalzero.roles.messages import Name
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.storage import Storage
from frugalzero.settings.sections import for_network

TRAINER = Name("trainer")


class Flow:
    """Stands in for the trainer: after n updates, its policy always plays 0.001 * n."""

    def __init__(self, folder, **changes):
        usual = {
            "env__factory": f"{TOYS}:counting",
            "env__kwargs": {"continuous": True},
            "data__total_transitions": 203,
            "data__num_envs": 2,
            "actors__data_worker": 3,
            "train__start_transitions": 20,
            "train__eval_interval": 10**9,
            "reanalyze__max_age": None,
            "mcts__num_simulations": 1,
            "model__min_std": 1e-9,
            "rl__curiosity": 0.0,
        }
        folder.mkdir(exist_ok=True)
        self.setup = set_up(folder, reanalyzers=0, **usual | changes)
        self.config = self.setup.config
        self.replay = ReplayServer(self.setup)
        self.storage = Storage(self.setup, self.replay)
        self.blank = Network(for_network(self.config), self.setup.spec).weights()
        self.workers = {n: self.new_worker(n) for n in range(self.config.actors.data_worker)}
        self.shipments = []  # worker, the trainer's updates at the grant, shipment
        self.train()

    def new_worker(self, number):
        return DataWorker(self.setup, number, "cpu", lambda: None)

    def train(self):
        grant = self.storage.request(TRAINER)
        if isinstance(grant, m.Begin | m.Train):
            updates = self.storage.pacing.done.updates + getattr(grant, "updates", 0)
            mean = np.arctanh(0.001 * updates)
            weights = self.blank | {"policy.2.bias": np.float32([mean, mean, -40, -40])}
            wanted = getattr(grant, "publish", True)
            self.storage.finish(TRAINER, m.Trained(weights if wanted else None, weights), 0)
            return True
        return False

    def collect(self, number):
        if grant := self.storage.request(Name("data", number)):
            result = self.workers[number].step(grant)
            self.shipments.append((number, self.storage.pacing.done.updates, result.shipment))
            self.storage.finish(Name("data", number), result, 0)
        return bool(grant)

    def run(self):
        while sum([self.collect(number) + self.train() for number in self.workers]):
            pass
        for worker in self.workers.values():
            worker.close()
        return self


def test_new_weights_reach_every_worker_at_the_interval(tmp_path):
    flow, seen = Flow(tmp_path, train__self_play_update_interval=10).run(), set()
    for worker, updates, shipment in flow.shipments:
        assert set(shipment.version) == {updates // 10 * 10}
        assert shipment.action == pytest.approx(0.001 * (updates // 10 * 10), abs=1e-5)
        seen.add((worker, shipment.version[0]))
    assert seen >= {(worker, version) for worker in range(3) for version in (0, 10, 20, 30)}
    assert flow.replay.count == 203


def test_new_weights_never_arrive_when_the_interval_is_huge(tmp_path):
    flow = Flow(tmp_path, train__self_play_update_interval=10**9, data__trajectory_size=2).run()
    assert flow.shipments[-1][1] > 20
    assert not flow.replay.version.any()
    assert flow.replay.action == pytest.approx(0, abs=1e-5)


def test_lockstep_rounds_have_one_size_and_one_version(tmp_path):
    flow = Flow(tmp_path, data__sync=True, train__self_play_update_interval=7).run()
    rounds = [flow.shipments[start : start + 3] for start in range(0, len(flow.shipments), 3)]
    sizes = [sum(len(shipment.reward) for *_, shipment in each) for each in rounds]
    assert sizes == [12] * 16 + [11]
    assert all(len({shipment.version[0] for *_, shipment in each}) == 1 for each in rounds)
    assert len(set(flow.replay.version)) > 3


def test_environments_in_subprocesses_give_the_same_data(tmp_path):
    small = {"actors__data_worker": 1, "data__total_transitions": 51, "model__min_std": 0.5}
    here, apart = (
        Flow(tmp_path / str(p), data__env_processes=p, **small).run() for p in (False, True)
    )
    map_arrays(np.testing.assert_array_equal, here.replay.sample(200), apart.replay.sample(200))


def test_workers_environments_and_seeds_have_streams_of_their_own(tmp_path):
    flows = [Flow(tmp_path / str(seed), env__base_seed=seed).run() for seed in (0, 1)]
    firsts = [each.first["vector"][:, 0] for flow in flows for *_, each in flow.shipments]
    ids = np.concatenate(firsts)
    assert len(set(ids)) == len(ids) > 36
    assert not same(flows[0].blank, flows[1].blank)


def test_a_restarted_workers_grant_goes_back_and_it_starts_new_episodes(tmp_path):
    flow = Flow(tmp_path)
    flow.collect(0)
    flow.workers[0].step(flow.storage.request(Name("data", 0)))  # and dies before it ships
    flow.storage.give_back(Name("data", 0))
    flow.workers[0] = flow.new_worker(0)
    flow.run()
    assert flow.replay.count == flow.storage.pacing.done.transitions == 203
    observations = flow.replay.read_frames(np.arange(203))[0]["vector"]
    assert len(np.unique(observations, axis=0)) == 203
    frames = flow.replay.sample(500).frames["vector"]
    assert (frames[..., 0] == frames[:, :1, 0]).all()


def collected_at(folder, version, in_use, curiosity, persistence=0.0):
    """A shipment, and which of its actions are not the search's."""
    exploring = {"rl__curiosity": curiosity, "data__persistence": persistence}
    setup = Flow(folder, data__num_envs=1, train__training_steps=100, **exploring).setup
    with closing(DataWorker(setup, 0, "cpu", lambda: None)) as worker:
        worker.planner.network.calibrated.fill_(True)
        if curiosity:
            worker.planner.network.curiosity.fill_(in_use)
        grant = m.Collect(transitions=200, collected=0, version=version, weights=None, games={})
        shipment = worker.step(grant).shipment
    targets = shipment.targets
    planned = targets.candidates[np.arange(len(targets.chosen)), targets.chosen]
    return shipment, (shipment.action != planned).any(1)


@pytest.mark.parametrize(("curiosity", "share"), [(0.0, 0), (0.15, 0.7)])
def test_curiosity_replaces_some_early_actions_by_random_ones(tmp_path, curiosity, share):
    assert collected_at(tmp_path, 0, 0, curiosity)[1].mean() == pytest.approx(share, rel=0.25)


@pytest.mark.parametrize("in_use", [0, 1])
def test_curiosity_takes_over_whole_episodes_as_far_as_it_is_in_use(tmp_path, in_use):
    shipment, replaced = collected_at(tmp_path, 40, in_use, 0.4)
    episodes = np.split(replaced, np.flatnonzero(shipment.starts)[1:])
    assert all(each.all() or not each.any() for each in episodes)
    assert replaced.mean() == pytest.approx(0.5 * in_use, rel=0.5)


def test_after_the_first_reward_actions_are_held_in_curious_steps_alone(tmp_path):
    shipment, curious = collected_at(tmp_path, 40, 1, 0.4, persistence=1.0)
    held = (np.abs(shipment.action) > 0.99).all(1)
    assert 0.2 < curious.mean() < 0.8
    assert held.tolist() == (curious & ~shipment.starts).tolist()


def test_actions_are_held_until_the_weights_have_learnt_from_a_reward(tmp_path):
    flow = Flow(tmp_path, data__persistence=1.0, actors__data_worker=1, data__num_envs=1)
    flow.blank["calibrated"] = np.array(True)  # in all weights but the first
    flow.run()
    versions, actions = (
        np.concatenate([getattr(shipment, name) for *_, shipment in flow.shipments])
        for name in ("version", "action")
    )
    held = (np.abs(actions) > 0.99).all(1)
    assert not held[0] and held[1] and held[versions == 0].mean() > 0.7
    assert (versions > 0).any() and not held[versions > 0].any()
