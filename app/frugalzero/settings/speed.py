"""The fast path and the plain one, as settings."""

from dataclasses import replace

from frugalzero.settings.schema import Config


def plain(config: Config) -> Config:
    return replace(config, train=replace(config.train, compile=False, precision="float32"))
