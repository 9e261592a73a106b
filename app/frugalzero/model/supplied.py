"""A user's encoder or network, as the parts that a family would build."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from frugalzero.errors import Refused
from frugalzero.model import layers
from frugalzero.parts.files import build_part
from frugalzero.parts.protocols import Sizes
from frugalzero.settings.schema import NETWORK_MODULES, ModelSettings, PartSettings
from frugalzero.spec import Spec


def sizes_for(settings: ModelSettings, spec: Spec, n_stack: int) -> Sizes:
    inputs = {}
    for part in spec.parts:
        copies = n_stack * (3 if settings.periodic and part.kind == "vector" else 1)
        inputs[part.name] = (copies * part.shape[0], *part.shape[1:])
    return Sizes(
        inputs,
        (settings.hidden_shape,),
        spec.action_features,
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


def own_modules(network: PartSettings, sizes: Sizes) -> dict[str, nn.Module]:
    built = build_part("network", network, sizes)
    found = {name: getattr(built, name, None) for name in NETWORK_MODULES}
    own = {k: _module(f"The network's {k}", x) for k, x in found.items() if x is not None}
    if not own:
        raise Refused(f"network.factory must give one or more of {', '.join(NETWORK_MODULES)}.")
    return own


def with_network(
    family: Callable[[], layers.Parts], network: PartSettings, settings: ModelSettings, sizes: Sizes
) -> layers.Parts:
    """The modules that the user's network lacks are the family's."""
    seeded = torch.get_rng_state()
    own = own_modules(network, sizes)
    whole = len(own) == len(NETWORK_MODULES)
    excluded = {"decoder": whole, "end_flag": whole, "value_prefix": "reward" in own}
    excluded |= {"patches": "representation" in own, "twin_values": "value" in own}
    for name, out in excluded.items():
        if out and getattr(settings, name):
            raise Refused(f"Your network has no place for model.{name}. Use model.{name}=false.")
    if whole:
        shape, changes = latent_shape(own["representation"], sizes), {"trunk": nn.Identity()}
    else:  # what is kept starts as it would alone, and decides the latent's shape
        torch.set_rng_state(seeded)
        kept, changes = family(), {}
        shape = latent_shape(kept.representation, sizes)
        own = own_modules(network, sizes._replace(latent=shape))
    _check_shapes(own, sizes._replace(latent=shape))
    parts: dict[str, Any] = own | changes
    if "dynamics" in own:
        parts["action_embedding"] = nn.Identity()
    if "reward" in own:
        head = own["reward"]
        parts["reward"] = layers.RewardHead(
            settings, nn.Identity(), math.prod(shape), lambda _: head
        )
    if not whole:
        return replace(kept, **parts)
    projector, predictor = layers.vector_projection(
        replace(settings, hidden_shape=math.prod(shape))
    )
    return layers.Parts(**parts, projector=projector, predictor=predictor)


def _check_shapes(own: dict[str, nn.Module], sizes: Sizes) -> None:
    latent, action = torch.zeros(2, *sizes.latent), torch.zeros(2, sizes.action)
    for name, module in own.items():
        if name == "representation":
            found, due = latent_shape(module, sizes), sizes.latent
        elif name == "dynamics":
            found, due = _shape_given(module, latent, action), sizes.latent
        else:
            found, due = _shape_given(module, latent), (getattr(sizes, name),)
        _expect(f"The network's {name}", found, due)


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
        given, wanted = (", ".join(map(str, ("n", *shape))) for shape in (found, due))
        raise Refused(f"{what} gives [{given}], where [{wanted}] is due.")
