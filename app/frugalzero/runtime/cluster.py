"""A running Ray cluster: how to join it, what GPUs it has, and how a run reserves them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from frugalzero.errors import Refused, RunFailed
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.runtime.placement import Node
from frugalzero.runtime.trial import computed
from frugalzero.settings.schema import Config

_SECONDS_FOR_A_NEEDED_GPU, _SECONDS_FOR_A_SPARE_GPU = 120.0, 3.0
_SHARE = 0.001  # a card is the run's alone, so a role's share only tells Ray which card it is on


class Card(NamedTuple):
    """One whole GPU, held until the process that reserved it ends."""

    node: str
    group: PlacementGroup
    bundle: int

    @property
    def options(self) -> dict[str, Any]:
        """For an actor or a task that is to see this GPU alone."""
        strategy = PlacementGroupSchedulingStrategy(self.group, self.bundle)
        return {"num_cpus": 0, "num_gpus": _SHARE, "scheduling_strategy": strategy}


def join(address: str, **options: Any) -> None:
    try:
        ray.init(address, log_to_driver=False, **options)
    except (ConnectionError, RuntimeError, ValueError, RayError) as error:
        cause = str(error).strip().splitlines()[0]
        raise Refused(
            f"ray.address={address} cannot be joined: {cause} "
            "For a private Ray on this machine, use ray.address=null."
        ) from None


def nodes() -> list[Node]:
    """The living ones, with this process's own first."""
    here = ray.get_runtime_context().get_node_id()
    found = [
        Node(node["NodeID"], *(int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU")))
        for node in ray.nodes()
        if node["Alive"]
    ]
    return sorted(found, key=lambda node: node.id != here)


def survey(address: str) -> Gpus:
    join(address)
    counts = [node.gpus for node in nodes()]
    free = int(ray.available_resources().get("GPU", 0))
    # Where none is free the run is refused for that, and not for what they are like.
    one = _on_a_card(hardware.own_gpus) if free else Gpus(0, 0, 0, (), False)
    return one._replace(total=sum(counts), free=free, on_one_machine=max(counts))


def on_a_gpu(function: str, config: Config, arguments: tuple[Any, ...]) -> Any:
    """A trial, made where the run's GPUs are."""
    join(str(config.ray.address))
    return _on_a_card(computed, function, replace(config, device="cuda"), arguments)


def reserve(config: Config, workers: int) -> list[Card]:
    """A GPU for each rank. With `device=cuda`, also one for each worker while some are free."""
    bundles = [{"GPU": 1.0} for _ in range(config.ddp.ranks)]
    if config.ddp.address and nodes()[0].gpus:  # it names this machine, as that of rank 0
        bundles[0][f"node:{ray.util.get_node_ip_address()}"] = _SHARE
    cards = _needed(bundles, "STRICT_PACK" if config.ddp.training_size == 1 else "PACK")
    most = min(len(cards) + workers, sum(node.gpus for node in nodes()))
    while config.device == "cuda" and len(cards) < most:
        if not (spare := _cards([{"GPU": 1.0}], "PACK", _SECONDS_FOR_A_SPARE_GPU)):
            break
        cards += spare
    return cards


def _on_a_card(function: Callable[..., Any], *arguments: Any) -> Any:
    (card,) = _needed([{"GPU": 1.0}], "PACK")
    task = ray.remote(function).options(max_retries=0, **card.options)
    return ray.get(task.remote(*arguments))


def _needed(bundles: list[dict[str, float]], strategy: str) -> list[Card]:
    if cards := _cards(bundles, strategy, _SECONDS_FOR_A_NEEDED_GPU):
        return cards
    raise RunFailed(
        f"The cluster did not free {len(bundles)} whole GPU(s) in {_SECONDS_FOR_A_NEEDED_GPU:g} s."
    )


def _cards(bundles: list[dict[str, float]], strategy: str, seconds: float) -> list[Card]:
    group = ray.util.placement_group(bundles, strategy)
    if not group.wait(seconds):
        ray.util.remove_placement_group(group)
        return []
    hosts = ray.util.placement_group_table(group)["bundles_to_node_id"]
    return [Card(hosts[bundle], group, bundle) for bundle in range(len(bundles))]
