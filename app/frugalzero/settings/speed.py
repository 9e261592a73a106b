"""The fast path and the plain one, as settings."""

from dataclasses import replace

from frugalzero.settings.recipes import is_spatial
from frugalzero.settings.schema import Config
from frugalzero.spec import Spec

TRAINED_PARTS = ("encoder", "network", "loss")


def is_accelerated(config: Config) -> bool:
    """Whether the run leans on more than torch's eager float32: a compiler, or bfloat16."""
    return config.train.compile or config.train.precision != "float32"


def plain(config: Config) -> Config:
    train = replace(config.train, compile=False, precision="float32")
    return replace(config, train=train, fused=False)


def fuses(config: Config, spec: Spec) -> bool:
    """Whether a CPU computes this network with NumPy and Numba."""
    model = config.model
    return (
        config.fused
        and config.agent_name == "compact_agent"
        and (model.patches or not is_spatial(spec))
        and not (config.encoder.factory or config.network.factory)
        and not (model.use_bn or model.projector or model.value_prefix)
    )


def fuses_updates(config: Config, spec: Spec) -> bool:
    """Whether its updates are computed so too, provided that they agree with torch's."""
    plain_cpu = config.device == "cpu" and not is_accelerated(config)
    augments = config.augmentation and spec.has("image")
    return plain_cpu and fuses(config, spec) and not (config.loss.factory or augments)
