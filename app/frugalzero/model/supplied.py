"""A user's encoder or whole network, as the parts that a family would build."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from frugalzero.errors import Refused
from frugalzero.model import layers
from frugalzero.parts.files import build_part
from frugalzero.parts.protocols import Sizes
from frugalzero.settings.schema import ModelSettings, PartSettings
from frugalzero.spec import Spec

_MODULES = ("representation", "dynamics", "reward", "value", "policy")


def sizes_for(settings: ModelSettings, spec: Spec, n_stack: int) -> Sizes:
    inputs = {}
    for part in spec.parts:
        copies = n_stack * (3 if settings.periodic and part.kind == "vector" else 1)
        inputs[part.name] = (copies * part.shape[0], *part.shape[1:])
    return Sizes(
        inputs,
        (settings.hidden_shape,),
        spec.action_size,
        layers.policy_size(spec),
        settings.value_support.size,
        settings.reward_support.size,
        spec.discrete,
    )


def latent_shape(representation: nn.Module, sizes: Sizes) -> tuple[int, ...]:
    inputs = {name: torch.zeros(2, *shape) for name, shape in sizes.inputs.items()}
    return _shape_given(representation, inputs)


def with_encoder(parts: layers.Parts, encoder: PartSettings, sizes: Sizes) -> layers.Parts:
    sizes = sizes._replace(latent=latent_shape(parts.representation, sizes))
    module = _module("encoder.factory", build_part("encoder", encoder, sizes))
    _expect("The encoder", latent_shape(module, sizes), sizes.latent)
    return replace(parts, representation=module)


def whole_network(network: PartSettings, settings: ModelSettings, sizes: Sizes) -> layers.Parts:
    built = build_part("network", network, sizes)
    own = {name: _module(f"The network's {name}", getattr(built, name, None)) for name in _MODULES}
    shape = latent_shape(own["representation"], sizes)
    latent, action = torch.zeros(2, *shape), torch.zeros(2, sizes.action)
    _expect("The network's dynamics", _shape_given(own["dynamics"], latent, action), shape)
    for head in ("reward", "value", "policy"):
        _expect(f"The network's {head}", _shape_given(own[head], latent), (getattr(sizes, head),))
    size, reward = math.prod(shape), own.pop("reward")
    projector, predictor = layers.vector_projection(replace(settings, hidden_shape=size))
    return layers.Parts(
        **own,
        reward=layers.RewardHead(settings, nn.Identity(), size, lambda _: reward),
        action_embedding=nn.Identity(),
        trunk=nn.Identity(),
        projector=projector,
        predictor=predictor,
    )


def _module(what: str, found: object) -> nn.Module:
    if not isinstance(found, nn.Module):
        raise Refused(f"{what} must be a torch.nn.Module, and is {type(found).__name__}.")
    return found


@torch.no_grad()
def _shape_given(module: nn.Module, *inputs: Tensor | dict[str, Tensor]) -> tuple[int, ...]:
    modes = {each: each.training for each in module.modules()}
    output = module.eval()(*inputs)  # batch norm must not learn from these
    for each, training in modes.items():
        each.training = training
    return tuple(output.shape[1:])


def _expect(what: str, found: tuple[int, ...], due: tuple[int, ...]) -> None:
    if found != due:
        raise Refused(f"{what} gives {['n', *found]}, where {['n', *due]} is due.".replace("'", ""))
