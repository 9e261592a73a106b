"""The hub of a run: gives out the work that pacing allows, and takes in all results."""

import operator
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from statistics import fmean

import numpy as np

from frugalzero.datasets import spool
from frugalzero.errors import Refused, RunFailed
from frugalzero.roles import ledger
from frugalzero.roles import messages as m
from frugalzero.roles.ledger import Ledger, Snapshot
from frugalzero.roles.messages import Name
from frugalzero.roles.monitor import Monitor, Status
from frugalzero.roles.pacing import Pacing
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup
from frugalzero.store import agent_file, checkpoints
from frugalzero.store.folder import AGENT, BEST, Anchor, record, write_whole

MOST_SKIPPED_IN_A_ROW = 20
_ADVICE = "Try a lower optimizer.lr, or train.precision=float32."


class Phase(Enum):
    STARTING = auto()  # until the trainer has given its first weights
    TRAINING = auto()
    FINAL_EVALUATION = auto()  # the last checkpoint is written
    FINISHED = auto()
    STOPPING = auto()  # to be saved and left unfinished
    STOPPED = auto()


class Storage:
    """A role calls `request` until it gets a grant, and then `finish` with the result."""

    def __init__(self, setup: Setup, replay: ReplayLink) -> None:
        self.setup, self.config, self.replay = setup, setup.config, replay
        config = self.config
        state = weights = None
        if setup.checkpoint:
            self.ledger, state = ledger.restore(setup.checkpoint, config, setup.spec)
        else:
            self.ledger = Ledger.new(config, setup.spec)
            for shipment in spool.shipments(setup.log, config, setup.spec):
                replay.add(shipment, 0)
                self.ledger.include(shipment, config.gamma)
            if config.train.load_model_path:
                weights = agent_file.read(config.train.load_model_path).weights
        self.pacing = Pacing(config, setup.chunk, setup.reanalyzers)
        self.pacing.done = self.ledger.counters
        self._folder, self._unproven = Anchor(setup.folder), setup.unproven
        holding = replay.holding()
        self._masked = setup.masked or holding.masked
        if setup.checkpoint:
            self._take_up_the_best()
            if not holding.usable:
                self._start_collecting_anew()
        self.monitor = Monitor(setup, self.ledger, self._folder.path)
        self.phase = Phase.STARTING
        # Rank 0 asks, and each of its grants of updates goes to all ranks.
        self._queues = [deque[m.Grant]([m.Begin(state, weights)]) for _ in range(config.ddp.ranks)]
        self._out: dict[Name, m.Grant] = {}
        self._has: dict[Name, int] = {}  # the version of the weights that each worker holds
        self._save_at = time.monotonic() + config.train.save_ckpt_seconds
        self._skipped = 0
        self._agent: m.Arrays = {}
        if not self._unproven:
            self._begin_writing()

    @property
    def over(self) -> bool:
        """Nothing more will be granted."""
        return self.phase in (Phase.FINISHED, Phase.STOPPED)

    @property
    def collects(self) -> bool:
        """More transitions are wanted."""
        pacing = self.pacing
        wanted = pacing.done.transitions < pacing.budget and not self._ending
        return self.phase is Phase.TRAINING and wanted

    def status(self) -> Status:
        return replace(self.monitor.status(), finished=self.phase is Phase.FINISHED)

    def request(self, name: Name) -> m.Grant | None:
        if self.over:
            return None
        if name.kind == "trainer":
            grant = self._for_trainer(name.number)
        elif self.phase in (Phase.STARTING, Phase.STOPPING):
            return None
        elif name.kind == "evaluator":
            grant = self._for_evaluator()
        elif self._ending:
            return None
        else:
            grant = self._for_data(name) if name.kind == "data" else self._for_reanalysis(name)
        if grant is not None:
            self._out[name] = grant
        return grant

    def finish(self, name: Name, result: m.Result, seconds: float) -> None:
        grant = self._out.pop(name)
        if name.kind == "trainer" and name.number > 0:
            return
        if self._ending and name.kind in ("data", "reanalyze"):
            return  # the last checkpoint and the totals must agree
        if self.phase is not Phase.FINAL_EVALUATION:
            self.monitor.worked(name.kind, seconds, result)
        match grant, result:
            case m.Begin(), m.Trained(weights=dict(weights), target=dict(target)):
                if self.phase is Phase.STARTING:
                    self.phase = Phase.TRAINING
                for label, arrays in (("acting", weights), ("target", target)):
                    self.ledger.weights.setdefault(label, self._snapshot(arrays))
            case m.Train(), m.Trained():
                self._trained(grant, result)
            case m.Save(), m.Saved():
                self._save(result)
            case m.Collect(), m.Collected():
                self._collected(name.number, result)
            case m.Reanalyze(), m.Reanalyzed():
                self.pacing.searched(name.number)
            case m.Evaluate(), m.Evaluated():
                self._evaluated(grant, result)
        if self.phase in (Phase.TRAINING, Phase.STOPPING):
            waiting = len(self.ledger.snapshots)
            holder = "evaluator" if self.pacing.finished else self.pacing.trainer_waits_for(waiting)
            self.monitor.trainer_waits_for(holder)

    def give_back(self, name: Name) -> None:
        """Forget a worker's grant and what it knew. Its successor starts new episodes."""
        self._out.pop(name, None)
        had_started = self._has.pop(name, None) is not None
        if name.kind == "reanalyze":
            self.pacing.searching.pop(name.number, None)
        elif name.kind == "data":
            self.pacing.collecting.pop(name.number, None)
            for stream in self._streams(name.number) if had_started else ():
                number = self.ledger.games.get(stream, m.Game(0)).number
                self.ledger.games[stream] = m.Game(number + 1)

    def stop(self) -> None:
        if self.phase is Phase.TRAINING and not self._unproven:
            self.phase = Phase.STOPPING
        elif self.phase not in (Phase.STOPPING, Phase.FINISHED):
            self.phase = Phase.STOPPED  # there is nothing to save

    def _begin_writing(self) -> None:
        if best := self.ledger.weights.get("best"):
            self._write_agent(BEST, best.arrays, best.score)
        self.monitor.begin()

    def _take_up_the_best(self) -> None:
        """Its file may be ahead of the checkpoint, and must never fall."""
        weights = self.ledger.weights
        with suppress(Refused):
            stored, acting = agent_file.read(self._folder.path / BEST), weights["acting"]
            known = weights["best"].score if "best" in weights else None
            shapes = (
                {k: x.shape for k, x in each.items()} for each in (stored.weights, acting.arrays)
            )
            if (
                operator.eq(*shapes)
                and stored.score is not None
                and (known is None or stored.score > known)
            ):
                weights["best"] = acting._replace(arrays=stored.weights, score=stored.score)

    def _start_collecting_anew(self) -> None:
        pacing = self.pacing
        if pacing.done.transitions == pacing.budget and not pacing.finished:
            raise RunFailed(
                "No transition is left to learn from, and the budget is spent. Raise "
                "data.total_transitions, or start a new run from train.load_model_path."
            )
        if pacing.done.transitions or pacing.logged:
            pacing.refill()
            games = self.ledger.games
            games |= {stream: m.Game(game.number + 1) for stream, game in games.items()}

    def _accept_settings(self) -> None:
        if self._unproven:
            record(self._folder.path, self._unproven)
            self._unproven = {}
            self._begin_writing()

    @property
    def _ending(self) -> bool:
        won = "winner" in self.ledger.weights
        return won or (self.pacing.finished and not self.ledger.snapshots)

    def _snapshot(self, arrays: m.Arrays) -> Snapshot:
        done = self.pacing.done
        return Snapshot(arrays, done.updates, done.transitions, self.monitor.wall_seconds)

    def _evaluates(self, updates: int) -> bool:
        train = self.config.train
        return train.eval_n_episode > 0 and updates % train.eval_interval == 0

    def _streams(self, worker: int) -> range:
        return range(worker * self.config.data.num_envs, (worker + 1) * self.config.data.num_envs)

    def _newer(self, name: Name, published: Snapshot) -> m.Arrays | None:
        held, self._has[name] = self._has.get(name), published.updates
        return None if held == published.updates else published.arrays

    def _for_trainer(self, rank: int) -> m.Grant | None:
        if rank == 0 and not self._queues[0] and self.phase is not Phase.FINAL_EVALUATION:
            train = self.config.train
            due = time.monotonic() >= self._save_at and not self._unproven
            if due or self.phase is Phase.STOPPING or self._ending:
                return m.Save()
            if updates := self.pacing.grant_updates(len(self.ledger.snapshots)):
                end = self.pacing.done.updates + updates
                publish = end % train.self_play_update_interval == 0 or self._evaluates(end)
                target = end % train.reanalyze_update_interval < updates and self.setup.reanalyzers
                for queue in self._queues:
                    queue.append(m.Train(updates, self.ledger.scales(), publish, bool(target)))
        return self._queues[rank].popleft() if self._queues[rank] else None

    def _trained(self, grant: m.Train, result: m.Trained) -> None:
        self._skipped = self._skipped + result.skipped if result.skipped == grant.updates else 0
        if self._skipped >= MOST_SKIPPED_IN_A_ROW:
            raise RunFailed(
                f"trainer_0: {self._skipped} updates in a row had a loss or gradient that was not "
                f"finite. None was applied. {_ADVICE}"
            )
        if result.skipped < grant.updates:
            self._accept_settings()
        self.pacing.trained(grant.updates)
        self.monitor.trained(grant.updates, result)
        train, updates = self.config.train, self.pacing.done.updates
        if result.target is not None:
            self.ledger.weights["target"] = self._snapshot(result.target)
        if result.weights is not None and updates % train.self_play_update_interval == 0:
            self.ledger.weights["acting"] = self._snapshot(result.weights)
        # Instances evaluate only between episodes, for which the trainer must not wait.
        crowded = self.config.env.instances and self.ledger.snapshots
        if result.weights is not None and self._evaluates(updates) and not crowded:
            self.ledger.snapshots.append(self._snapshot(result.weights))
        if updates % train.save_ckpt_interval == 0:
            self._save_at = time.monotonic()

    def _save(self, result: m.Saved) -> None:
        if not all(np.isfinite(array).all() for array in result.state.values()):
            raise RunFailed(f"trainer_0: the weights are not finite, and were not saved. {_ADVICE}")
        winner = self.ledger.weights.get("winner")
        self._agent = winner.arrays if winner else result.weights
        self._accept_settings()  # a run with no update left to make
        self.monitor.settle()
        folder = self._folder.path
        with checkpoints.writing(folder, self.config, self.setup.spaces) as checkpoint:
            checkpoint.files |= ledger.save(checkpoint.path, self.ledger, result.state)
            checkpoint.files |= self.replay.save(checkpoint.path.relative_to(folder))
        for piece in self.setup.log:  # until now, a restart needed them
            piece.unlink(missing_ok=True)
        self._write_agent(AGENT, self._agent)
        self._save_at = time.monotonic() + self.config.train.save_ckpt_seconds
        if self._ending and not self.config.eval.n_episodes:
            self.phase = Phase.FINISHED
        elif self.phase is not Phase.TRAINING:
            self.phase = Phase.STOPPED
        elif self._ending:
            self.phase = Phase.FINAL_EVALUATION

    def _write_agent(self, name: str, arrays: m.Arrays, score: float | None = None) -> None:
        if not self._unproven:
            path = self._folder.path / name
            agent_file.write(path, arrays, self.config, self.setup.spaces, self._masked, score)

    def _for_data(self, name: Name) -> m.Collect | None:
        weights = self.ledger.weights
        if self.pacing.open_round():
            weights["round"] = weights["acting"]
        transitions = self.pacing.grant_data(name.number)
        if not transitions:
            return None
        games = None
        if name not in self._has:
            known = self.ledger.games
            games = {
                stream: known[stream] for stream in self._streams(name.number) if stream in known
            }
        published = weights["round" if self.config.data.sync else "acting"]
        collected = self.ledger.collected[name.number]
        grant = m.Collect(
            transitions, collected, published.updates, self._newer(name, published), games
        )
        if not self.config.env.instances:
            return grant
        left = self.pacing.budget - self.pacing.done.transitions
        return replace(grant, evaluation=self._periodic(), left=left)

    def _collected(self, worker: int, result: m.Collected) -> None:
        self.replay.add(result.shipment, self.pacing.done.updates)
        self._masked |= not result.shipment.legal.all()
        self.pacing.collected(worker)
        self.ledger.record(worker, result, self.config.gamma)
        self.monitor.collected(result)
        if result.evaluated and (grant := self._periodic()):
            self._evaluated(grant, result.evaluated)
        for label, video in result.videos.items():
            write_whole(self._folder.path / "recordings" / "training" / f"{label}.mp4", video)

    def _for_reanalysis(self, name: Name) -> m.Reanalyze | None:
        searches, done = self.pacing.grant_searches(name.number), self.pacing.done
        if not searches:
            return None
        serial = done.searches + sum(self.pacing.searching.values())
        weights = self._newer(name, self.ledger.weights["target"])
        return m.Reanalyze(searches, serial, done.updates, weights)

    def _for_evaluator(self) -> m.Evaluate | None:
        if self.phase is Phase.FINAL_EVALUATION:
            return m.Evaluate(self._agent, self.pacing.done.updates, final=True)
        if self.config.env.instances and self.pacing.done.transitions < self.pacing.budget:
            return None  # it goes with the collection
        return self._periodic()

    def _periodic(self) -> m.Evaluate | None:
        if self._ending or not self.ledger.snapshots:
            return None
        waiting = self.ledger.snapshots[0]
        return m.Evaluate(waiting.arrays, waiting.updates, final=False)

    def _evaluated(self, grant: m.Evaluate, result: m.Evaluated) -> None:
        score, weights = fmean(result.scores), self.ledger.weights
        snapshot = self._snapshot(grant.weights) if grant.final else self.ledger.snapshots.pop(0)
        snapshot = snapshot._replace(score=score)
        best = weights["best"].score if "best" in weights else None
        if best is None or score > best:
            weights["best"] = snapshot
            self._write_agent(BEST, snapshot.arrays, score)
        self.monitor.evaluated(snapshot, result, grant.final)
        stop_score = self.config.train.stop_score
        if grant.final:
            self.phase = Phase.FINISHED
        elif stop_score is not None and score >= stop_score:
            weights["winner"] = snapshot
