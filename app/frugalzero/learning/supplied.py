"""A user's loss term, held to its protocol."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from frugalzero.errors import Refused
from frugalzero.model import supplied
from frugalzero.model.network import Network
from frugalzero.parts.files import build_part
from frugalzero.parts.protocols import Unroll
from frugalzero.settings.schema import PartSettings

_ROWS_OWN = ("eval", "final", "train")  # readers of metrics.jsonl tell the kinds of row by these


class SuppliedLoss(nn.Module):
    def __init__(self, part: PartSettings, network: Network) -> None:
        """While the network is still on the host."""
        super().__init__()
        sizes = supplied.sizes_for(network.settings, network.spec, network.n_stack)
        latent = supplied.latent_shape(network.representation, sizes)
        self.term = build_part("loss", part, sizes._replace(latent=latent))

    def forward(
        self, unroll: Unroll, total: Tensor, metrics: dict[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Both, with the term's added."""
        found, metrics = self.term(unroll), dict(metrics)
        if not isinstance(found, Mapping):
            raise Refused("The loss term must return a dict, such as {'loss/mine': tensor}.")
        for name, value in found.items():
            if "/" not in name or name in metrics or name.partition("/")[0] in _ROWS_OWN:
                raise Refused(f"The loss term's {name} needs a new name, such as loss/mine.")
            if not (isinstance(value, Tensor) and value.numel() == 1):
                raise Refused(f"The loss term's {name} must be a tensor of one number.")
            metrics[name] = value.to(torch.float32).reshape(())
            if name.startswith("loss/"):
                total = total + metrics[name]
        return total, metrics | {"loss/total": total}
