"""How trainer ranks find each other."""

import os
import socket
from collections.abc import Callable
from datetime import timedelta

import psutil
import ray

from frugalzero.settings.schema import Config

Address = tuple[str, int]


def join(config: Config, rank: int, device: str, meet: Callable[[Address | None], Address]) -> None:
    """Join the process group. `meet` passes the address that rank 0 gives it to all ranks."""
    from torch import distributed
    from torch.distributed import TCPStore  # type: ignore[attr-defined]

    one_machine = config.ray.address is None or config.ddp.training_size == 1
    own = "127.0.0.1" if one_machine else ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == own for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)

    # Hangs are the watchdog's business, and a rank may wait long for a checkpoint or a compile.
    ranks, patience = config.ddp.ranks, timedelta(days=1)
    if rank == 0:
        host, _, port = (config.ddp.address or own).partition(":")
        # Left to itself, the store would listen on every interface.
        listener = socket.create_server((host, int(port or 0)))
        address = meet((host, listener.getsockname()[1]))
        store = TCPStore(*address, ranks, True, patience, master_listen_fd=listener.detach())
    else:
        store = TCPStore(*meet(None), ranks, False, patience)
    backend = "gloo" if device == "cpu" else "nccl"
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=ranks, timeout=patience
    )
