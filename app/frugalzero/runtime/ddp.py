"""How trainer ranks find each other."""

import os
import socket
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psutil
import ray

from frugalzero.settings.schema import Config

type Address = tuple[str, int]
_LOOPBACK = "127.0.0.1"
# Hangs are the watchdog's business, and a rank may wait long for a checkpoint or a compile.
_PATIENCE = timedelta(days=1)


def join(config: Config, rank: int, device: str, meet: Callable[[Address | None], Address]) -> None:
    """Join the process group. `meet` passes the address that rank 0 gives it to all ranks."""
    from torch import distributed

    one_machine = config.ray.address is None or config.ddp.training_size == 1
    own = _LOOPBACK if one_machine else ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == own for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    distributed.init_process_group(
        "gloo" if device == "cpu" else "nccl",
        store=_store(config, rank, config.ddp.address or own, meet),
        rank=rank,
        world_size=config.ddp.ranks,
        timeout=_PATIENCE,
    )


def _store(config: Config, rank: int, where: str, meet: Callable[[Address | None], Address]) -> Any:
    from torch.distributed import FileStore, TCPStore  # type: ignore[attr-defined]

    ranks = config.ddp.ranks
    if config.ray.address is None and where in (_LOOPBACK, "localhost"):
        # A TCP store asks the name server about its peers, even on loopback.
        store = FileStore(f"{os.environ['RAY_TMPDIR']}/ranks", ranks)
        store.set_timeout(_PATIENCE)
        return store
    if rank > 0:
        return TCPStore(*meet(None), ranks, False, _PATIENCE)
    host, _, port = where.partition(":")
    # Left to itself, the store would listen on every interface.
    listener = socket.create_server((host, int(port or 0)))
    address = meet((host, listener.getsockname()[1]))
    return TCPStore(*address, ranks, True, _PATIENCE, master_listen_fd=listener.detach())
