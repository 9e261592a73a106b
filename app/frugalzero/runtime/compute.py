"""How a process that runs networks sets torch up."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def computing(threads: int, device: str) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # small probabilities and moments would slow a CPU many times
    if ":" in device:
        torch.cuda.set_device(device)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
