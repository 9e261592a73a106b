"""What the network, the replay and the learner each need of a run's settings, and no more."""

from dataclasses import dataclass

from frugalzero.settings import schema
from frugalzero.settings.schema import Config, PartSettings


@dataclass(frozen=True)
class NetworkSettings:
    family: str
    model: schema.ModelSettings
    n_stack: int
    gamma: float
    seed: int
    encoder: PartSettings
    own_network: PartSettings


@dataclass(frozen=True)
class ReplaySettings:
    capacity: int
    data: schema.DataSettings
    priority: schema.PrioritySettings
    rl: schema.RlSettings
    train: schema.TrainSettings  # for the kind of value target
    n_stack: int
    gamma: float
    candidates: int  # of a continuous search
    total_updates: int
    seed: int


@dataclass(frozen=True)
class LearnerSettings:
    network: NetworkSettings
    train: schema.TrainSettings
    rl: schema.RlSettings
    optimizer: schema.OptimizerSettings
    augmentation: tuple[str, ...]
    loss: PartSettings
    value_target: PartSettings
    online_updates: int
    total_updates: int


def for_network(config: Config) -> NetworkSettings:
    return NetworkSettings(
        config.family,
        config.model,
        config.env.n_stack,
        config.gamma,
        config.env.base_seed,
        config.encoder,
        config.network,
    )


def for_replay(config: Config) -> ReplaySettings:
    return ReplaySettings(
        config.capacity,
        config.data,
        config.priority,
        config.rl,
        config.train,
        config.env.n_stack,
        config.gamma,
        config.mcts.num_sampled_actions,
        config.total_updates,
        config.env.base_seed,
    )


def for_learner(config: Config) -> LearnerSettings:
    return LearnerSettings(
        for_network(config),
        config.train,
        config.rl,
        config.optimizer,
        config.augmentation,
        config.loss,
        config.value_target,
        config.online_updates,
        config.total_updates,
    )
