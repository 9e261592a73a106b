"""The processes of a run under Ray: starts them, sees them end, and kills them."""

import secrets
from collections.abc import Container
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import ray
from ray._private.node import Node
from ray.exceptions import ActorUnavailableError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from frugalzero.host import hardware
from frugalzero.roles.messages import Name
from frugalzero.roles.setup import Setup, batch_bytes
from frugalzero.runtime import cluster
from frugalzero.runtime.deaths import died
from frugalzero.runtime.driver import REPLAY, STORAGE
from frugalzero.runtime.placement import Place, place_roles, spawns_ranks
from frugalzero.runtime.roles import worker_names
from frugalzero.runtime.services import ReplayActor, StorageActor
from frugalzero.runtime.worker import Assignment, Failure, WorkerActor, work_spawned

_SECONDS_TO_CLOSE = 3.0
_BYTES_FOR_WEIGHTS = 400_000_000  # in the object store; only what is used takes memory


def start_ray(setup: Setup, scratch: Path) -> None:
    config = setup.config
    namespace = f"frugalzero-{secrets.token_hex(8)}"
    if config.ray.address:
        code = {"py_modules": list(setup.user_code)} if setup.user_code else None
        cluster.join(config.ray.address, runtime_env=code, namespace=namespace)
        return
    # Nothing here uses the dashboard, the autoscaler or the log relay, and `ray.init` has no
    # switch for them. Each is a Python process that takes half a second to start.
    for part in ("start_api_server", "start_monitor", "start_log_monitor"):
        setattr(Node, part, lambda *_, **__: None)
    # A rank holds the fetch in use, what is left of the one before, and the one ahead.
    store = 4 * setup.chunk * batch_bytes(config, setup.spec) + _BYTES_FOR_WEIGHTS
    ray.init(
        "local",
        # No role reserves one, but Ray starts only this many processes at a time.
        num_cpus=min(hardware.cores(), len([STORAGE, REPLAY, *worker_names(setup)]) + 1),
        num_gpus=0,
        object_store_memory=store,
        include_dashboard=False,
        _temp_dir=str(scratch),
        namespace=namespace,
        log_to_driver=False,
    )


class Crew:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        config, workers, nodes = setup.config, worker_names(setup), cluster.nodes()
        self._cards: list[cluster.Card] = []
        hosts = []
        if not config.ray.address:
            nodes = [nodes[0]._replace(cores=hardware.cores())]
        if config.device != "cpu" and config.ray.address:
            self._cards = cluster.reserve(config, len(workers))
            hosts = [card.node for card in self._cards]
        elif config.device != "cpu":
            count = config.ddp.ranks if ":" in config.device else len(hardware.gpus())
            hosts = [nodes[0].id] * count
        self.places = place_roles(config, workers, nodes, hosts)
        for name in workers if setup.rig else ():
            if name.kind in ("data", "evaluator"):  # they only pass work on to the driver's child
                self.places[name] = Place(nodes[0].id, "cpu", 1)
        self.lives = dict.fromkeys([STORAGE, REPLAY, *self.places], 0)
        self._here = nodes[0].id
        self._actors: dict[Name, Any] = {}
        self._calls: dict[Any, Name] = {}  # each ends when its role does
        self._children: dict[Name, tuple[Any, Connection]] = {}
        # Beside the roles: their heartbeats, their earlier lives and the supervisor.
        threads = 3 * len(self.lives) + 8
        self.storage = self._actor(STORAGE, StorageActor, setup, max_concurrency=threads)
        self.replay = self._actor(REPLAY, ReplayActor, setup)
        self._calls[self.storage.start.remote(self.replay)] = STORAGE
        self._unstarted = list(self.places)

    def start(self, kinds: Container[str]) -> list[Name]:
        """Those roles of these kinds that have not been started yet."""
        names = [name for name in self._unstarted if name.kind in kinds]
        for name in names:
            self._unstarted.remove(name)
            self._start(name)
        return names

    def lost_its_gpu(self, name: Name) -> bool:
        living = {node.id for node in cluster.nodes()}
        return bool(self._cards) and self.places[name].node not in living

    def restart(self, name: Name) -> None:
        ray.kill(self._actors[name])
        self._calls = {call: owner for call, owner in self._calls.items() if owner != name}
        self.lives[name] += 1
        self._start(name, after=self.storage.replace.remote(name, self.lives[name]))

    def ended(self) -> dict[Name, Failure]:
        """The roles that have died or failed since the last call."""
        if REPLAY not in self._calls.values():
            self._calls[self.replay.ping.remote()] = REPLAY
        failures = {}
        calls = list(self._calls)
        for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
            name = self._calls.pop(call)
            try:
                failures[name] = ray.get(call)
            except RayTaskError as error:
                failures[name] = Failure(str(error.cause), False)
            except RayError as error:
                if isinstance(error, ActorUnavailableError) and name in self.places:
                    # Ray does not know why yet, and would still offer a dead node for a restart.
                    self._calls[self._actors[name].ping.remote()] = name
                else:
                    failures[name] = died(name, error)
        for name, (process, pipe) in list(self._children.items()):
            if pipe.poll() or not process.is_alive():
                del self._children[name]
                try:
                    failures[name] = pipe.recv()
                except EOFError:
                    failures[name] = died(name)
        return {name: failure for name, failure in failures.items() if failure}

    def let_environments_close(self) -> None:
        """A data worker closes its environments when it hears that the run is over."""
        calls = [call for call, name in self._calls.items() if name.kind == "data"]
        if calls and not self.setup.rig:
            ray.wait(calls, num_returns=len(calls), timeout=_SECONDS_TO_CLOSE)

    def dismiss(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor)

    def _actor(self, name: Name, kind: type, *arguments: Any, **options: Any) -> Any:
        place = self.places.get(name)
        if place and place.card is not None and self._cards:
            options |= self._cards[place.card].options
        else:
            # Only a restarted worker may move, should its node have died. Ray also moves such an
            # actor when the node that schedules it has not yet heard of the one that it asks for.
            node, movable = place.node if place else self._here, self.lives[name] > 0
            strategy = NodeAffinitySchedulingStrategy(node, soft=movable)
            options |= {"num_cpus": 0, "scheduling_strategy": strategy}
        actor: Any = ray.remote(kind).options(name=None if place else str(name), **options)
        self._actors[name] = actor.remote(*arguments)
        return self._actors[name]

    def _start(self, name: Name, after: Any = None) -> None:
        assignment = Assignment(name, self.lives[name], self.setup, self.places[name])
        if name.kind != "trainer" or not spawns_ranks(self.setup.config):
            self._calls[self._actor(name, WorkerActor).work.remote(assignment, after)] = name
            return
        import torch.multiprocessing

        context, here = torch.multiprocessing.get_context("spawn"), ray.get_runtime_context()
        ours, theirs = context.Pipe(duplex=False)
        arguments = (assignment, here.gcs_address, here.namespace, theirs)
        process = context.Process(target=work_spawned, args=arguments)
        process.start()
        theirs.close()
        self._children[name] = (process, ours)
