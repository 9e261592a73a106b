"""Who may work, and how much. Everything is counted and nothing is timed.

A role asks, and gets an amount of work or 0. Later it reports the work done, or gives it back.
"""

import math
from dataclasses import dataclass, field

from frugalzero.settings.schema import Config

MOST_WAITING_SNAPSHOTS = 2
_CALLS_IN_A_SWEEP = 8  # at least, so that a small replay is not refreshed in rare lumps


@dataclass
class Counters:
    """What has been done; all of pacing that a checkpoint needs."""

    transitions: int = 0
    updates: int = 0
    searches: int = 0
    earned: float = 0.0  # searches
    round: list[int] = field(default_factory=list)  # what each worker owes to the open round


class Pacing:
    def __init__(self, config: Config, chunk: int, reanalyzers: int) -> None:
        self.config, self.chunk, self.reanalyzers = config, chunk, reanalyzers
        self.done = Counters()
        self.collecting: dict[int, int] = {}  # grants that are out, by worker
        self.searching: dict[int, int] = {}
        self._refilled_at = 0  # transitions, before which the replay is too empty to use
        self.budget, self.warm_up = config.data.total_transitions, config.train.start_transitions
        self.logged = config.earning_transitions - self.budget  # as if collected before the start
        self._span = config.earning_transitions - self.warm_up
        self.online, self.total = config.online_updates, config.total_updates
        self.workers, envs = config.actors.data_worker, config.data.num_envs
        # All workers together take half of the lead, so the trainer works while they collect.
        lead = self._most_data(config.train.self_play_update_interval) - self._most_data(0)
        steps = lead // (2 * self.workers * envs) if self.online else config.data.trajectory_size
        self.shipment = envs * max(1, min(steps, config.data.trajectory_size))

    @property
    def finished(self) -> bool:
        return self.done.transitions == self.budget and self.done.updates == self.total

    def refill(self) -> None:
        """The replay has lost all, so a warm-up's worth is collected before anything else."""
        self._refilled_at = min(self.budget, self.done.transitions + max(1, self.warm_up))

    @property
    def _refilling(self) -> bool:
        return self.done.transitions < self._refilled_at

    @property
    def allowed_updates(self) -> int:
        if self._refilling:
            return self.done.updates
        if self.done.transitions == self.budget:
            return self.total
        past_warm_up = max(0, self.logged + self.done.transitions - self.warm_up)
        return self.online * past_warm_up // self._span

    def _most_data(self, updates: int) -> int:
        """The most transitions that allow no more than these updates."""
        if self.online == 0:
            return self.budget
        return self.warm_up - self.logged + ((updates + 1) * self._span - 1) // self.online

    @property
    def data_limit(self) -> int:
        config, updates = self.config, self.done.updates
        if config.env.real_time:
            return self.budget
        always = self.workers * (self.shipment if config.data.sync else config.data.num_envs)
        leading = self._most_data(updates + config.train.self_play_update_interval)
        least = (self._refilled_at if self._refilling else self._most_data(updates)) + always
        return min(self.budget, max(leading, least))

    def open_round(self) -> bool:
        """With `data.sync`, start a round if the last is over and there is room for a whole one."""
        if not self.config.data.sync or any(self.done.round):
            return False
        size = min(self.workers * self.shipment, self.budget - self.done.transitions)
        if size == 0 or self.done.transitions + size > self.data_limit:
            return False
        self.done.round = [
            (size + self.workers - 1 - w) // self.workers for w in range(self.workers)
        ]
        return True

    def grant_data(self, worker: int) -> int:
        if self.config.data.sync:
            size = self.done.round[worker] if self.done.round else 0
        else:
            promised = self.done.transitions + sum(self.collecting.values())
            size = min(self.shipment, self.budget - promised)
            size = size if promised + size <= self.data_limit else 0
        if size:
            self.collecting[worker] = size
        return size

    def collected(self, worker: int) -> None:
        self.done.transitions += self.collecting.pop(worker)
        if self.done.round:
            self.done.round[worker] = 0

    @property
    def _replay_size(self) -> int:
        data, capacity = self.config.data, self.config.capacity
        stored = min(data.logged_transitions + self.done.transitions, capacity)
        return min(stored, data.top_transitions or capacity)

    @property
    def search_rate(self) -> float:
        """The searches that an update earns."""
        config = self.config
        if config.reanalyze.searches_per_update is not None:
            return config.reanalyze.searches_per_update
        if config.reanalyze.max_age is None:
            return 0.0
        per_batch = config.train.batch_size * (config.rl.unroll_steps + 1)
        return min(self._replay_size / config.reanalyze.max_age, per_batch)

    @property
    def _call(self) -> int:
        sweep_share = math.ceil(self._replay_size / _CALLS_IN_A_SWEEP)
        return min(self.config.train.mini_batch_size, sweep_share)

    @property
    def slack(self) -> float:
        """The searches that may be owed: two calls for each worker, and two grants of updates."""
        return 2 * (self.reanalyzers * self._call + self.chunk * self.search_rate)

    def grant_searches(self, worker: int) -> int:
        unspent = self.done.earned - self.done.searches - sum(self.searching.values())
        if self.finished or self._refilling or not 0 < self._call <= unspent:
            return 0
        self.searching[worker] = self._call
        return self._call

    def searched(self, worker: int) -> None:
        self.done.searches += self.searching.pop(worker)

    def trainer_waits_for(self, snapshots: int) -> str | None:
        """The kind of role that holds the trainer back, if any."""
        if snapshots >= MOST_WAITING_SNAPSHOTS and not self.config.env.instances:
            return "evaluator"
        if self.done.updates >= self.allowed_updates:
            return "data"
        owed = self.done.earned - self.done.searches
        return "reanalyze" if self.search_rate and owed > self.slack else None

    def grant_updates(self, snapshots: int) -> int:
        """A grant ends wherever weights, metrics or a checkpoint are due."""
        if self.trainer_waits_for(snapshots):
            return 0
        train, updates = self.config.train, self.done.updates
        intervals = (
            train.self_play_update_interval,
            train.eval_interval,
            train.save_ckpt_interval,
            self.config.log.log_interval,
        )
        to_next = min(interval - updates % interval for interval in intervals)
        return min(self.chunk, self.allowed_updates - updates, to_next)

    def trained(self, updates: int) -> None:
        self.done.updates += updates
        self.done.earned += updates * self.search_rate
