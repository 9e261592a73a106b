"""Every key, with its type, default, bounds and meaning.

A `Config` is fully resolved. `auto` appears only in the flat mappings from which one is built.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from typing import Any, Literal

AUTO = "auto"
RECIPE = object()  # in place of a default: `config/recipe/` has it


@dataclass(frozen=True)
class Key:
    """A key's description. The bounds also hold for each number of a list."""

    type: Any
    default: Any
    meaning: str
    auto: bool  # whether `auto` is accepted beside values of the type
    by_recipe: bool
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None


def key(default: Any, meaning: str, **bounds: float | None) -> Any:
    by_recipe, default = default is RECIPE, AUTO if default is RECIPE else default
    described = {"default": default, "meaning": meaning, "auto": default == AUTO}
    return dataclasses.field(metadata=described | {"by_recipe": by_recipe} | bounds)


def count(default: Any, meaning: str, at_most: float | None = None) -> Any:
    return key(default, meaning, at_least=1, at_most=at_most)


def amount(default: Any, meaning: str, at_most: float | None = None) -> Any:
    return key(default, meaning, at_least=0, at_most=at_most)


# Limits lie well above real use. A key has none where no value can exhaust or hang a machine.
WIDEST, MOST_STEPS, MOST_BINS = 65_536, 1000, 100_000
_MOST_LOGGED_THAT_EARN = 100_000  # or a large log would ask for hours of updates
LARGEST = 1e30  # of a number that meets float32


@dataclass(frozen=True)
class EnvSettings:
    env: Literal["Gym", "Atari", "DMC"] = key("Gym", "The kind of environment.")
    game: str = key(
        AUTO,
        "A Gymnasium id, `module:Id`, a PettingZoo game, an Atari game or a DMC task. "
        "`auto`: the name of the factory's file, or else CartPole-v1.",
    )
    factory: str | None = key(
        None, "`file.py:function` that returns a Gymnasium environment, a `VectorEnv` or a game."
    )
    kwargs: dict[str, Any] = key({}, "Keyword arguments for the factory or `gymnasium.make`.")
    spec: str | None = key(
        None,
        "A record of a dataset's environments, with their wrappers and limits. The run writes "
        "it; `null` plays the registered `env.game` instead.",
    )
    import_path: str | None = key(
        AUTO, "Folder in which the module of `module:Id` is sought. `auto`: the working folder."
    )
    instances: int | None = count(
        None,
        "The most copies that a run opens. They are made once, and collection and evaluation take "
        "turns on them; null: each opens its own.",
        at_most=16_384,
    )
    real_time: bool = key(
        False, "Acting never waits for learning. `instances` is then 1, unless you give it."
    )
    factored_actions: bool = key(
        True,
        "Over 64 combinations of choices are sampled factor by factor, and an integer `Box` of up "
        "to 32 values is a choice. Off, up to 4,096 are listed, and such a `Box` is continuous.",
    )
    base_seed: int = amount(0, "Every random stream of the run derives from it.")
    n_skip: int = count(
        AUTO, "Frames for which an action is held. `auto`: Gym 1, DMC 2, Atari 4.", at_most=10_000
    )
    n_stack: int = count(
        RECIPE,
        "Observations that the model sees.",
        at_most=MOST_STEPS,
    )
    max_episode_steps: int | None = count(
        None, "Truncates training episodes, or lives: frames for DMC, else transitions."
    )
    gray_scale: bool = key(False, "Turn colour images grey.")
    image_based: bool = key(False, "Observe pixels in place of the state. Atari always does.")
    plain_rendering: bool = key(
        False, "DMC's pixels lack shadows, reflections and fine shapes. Far faster on a CPU."
    )
    clip_reward: bool = key(False, "Train on the sign of each reward.")
    episodic: bool = key(False, "In Atari training, a lost life ends the episode.")
    obs_shape: tuple[int, ...] | None = count(
        None,
        "`[channels, height, width]` to which frames are resized. Not used for vectors.",
        at_most=8192,
    )
    profiles: bool = key(
        False, "Observe an image as a vector: the brightness and the change of `obs_shape` bands."
    )


@dataclass(frozen=True)
class RlSettings:
    discount: float = key(RECIPE, "Discount per frame.", above=0, at_most=1)
    unroll_steps: int = count(
        RECIPE,
        "Model steps trained. With a value prefix and discrete actions, 5.",
        at_most=MOST_STEPS,
    )
    td_steps: int = count(
        RECIPE,
        "Rewards in a TD target.",
        at_most=1_000_000,
    )
    auto_td_steps: int = count(30_000, "`sarsa` drops a TD step per this many transitions of age.")
    imagined_weight: float = key(
        RECIPE,
        "Share of the TD target taken from one imagined step under the policy.",
        at_least=0,
        at_most=1,
    )
    curiosity: float = amount(
        RECIPE,
        "Share of training that seeks rare states and not rewards, most of it early. Above 0, some "
        "early actions are random too.",
        at_most=100,
    )


@dataclass(frozen=True)
class OptimizerSettings:
    type: Literal["SGD", "Adam", "AdamW", "SOAP"] = key(RECIPE, "The optimizer.")
    lr: float = key(RECIPE, "Peak learning rate.", above=0, at_most=LARGEST)
    lr_warm_up: float = key(
        RECIPE, "Share of the updates spent rising to it.", at_least=0, at_most=1
    )
    lr_decay_type: Literal["none", "cosine"] = key(
        RECIPE, "`none` steps down by `lr_decay_rate`; `cosine` falls to 0 at the end of the run."
    )
    lr_decay_rate: float = key(0.1, "Factor of each step down.", above=0, at_most=1)
    lr_decay_steps: int = count(RECIPE, "Updates between steps down.")
    weight_decay: float = amount(RECIPE, "Weight decay.", at_most=LARGEST)
    momentum: float = key(0.9, "Momentum of SGD.", at_least=0, at_most=1)
    factory: str | None = key(None, "`file.py:name` that makes an optimizer in place of `type`.")
    kwargs: dict[str, Any] = key({}, "Keyword arguments for that.")


@dataclass(frozen=True)
class PrioritySettings:
    use_priority: bool = key(RECIPE, "Sample by value error, or else uniformly.")
    prefer_recent: bool = key(RECIPE, "Each sample is the newer of two draws.")
    priority_prob_alpha: float = amount(RECIPE, "Exponent of the priorities.", at_most=5)
    priority_prob_beta: float = key(
        1.0, "Exponent of the importance weights; rises to 1 over the run.", at_least=0, at_most=1
    )
    min_prior: float = key(1e-6, "Added to each priority.", above=0, at_most=LARGEST)


@dataclass(frozen=True)
class TrainSettings:
    load_model_path: str | None = key(None, "Agent file or run folder whose weights start the run.")
    batch_size: int = count(
        RECIPE, "Start positions in an update, over all ranks.", at_most=1_000_000
    )
    training_steps: int | None = amount(None, "Updates during collection; null: by the ratio.")
    replay_ratio: float = amount(RECIPE, "Updates per transition.", at_most=10_000)
    offline_training_steps: int | None = amount(
        None, "Updates after collection; null: by the ratio."
    )
    offline_ratio: float = amount(
        RECIPE, "Offline updates per update during collection.", at_most=10_000
    )
    start_transitions: int = count(
        AUTO, "Transitions before the first update. `auto`: the family's, at most half the budget."
    )
    warm_up: Literal["random", "baseline"] = key(
        "random", "What acts until the first update, and in place of early random actions."
    )
    stop_score: float | None = key(None, "An evaluation that reaches it ends the run.")
    eval_n_episode: int = amount(
        10, "Episodes in each periodic evaluation; 0: there are none.", at_most=1_000_000
    )
    eval_interval: int = count(
        AUTO,
        "Updates between evaluations. `auto`: a tenth of the run, at least 100; up to a third "
        "where a Gym task's episodes are long.",
    )
    self_play_update_interval: int = count(RECIPE, "Updates between new weights for data workers.")
    reanalyze_update_interval: int = count(RECIPE, "Updates between copies to the target weights.")
    target_lag: bool = key(RECIPE, "The target weights are one such period late.")
    averaging: int = amount(
        RECIPE, "Updates over which the weights that act and search are averaged; 0: they are not."
    )
    save_ckpt_interval: int = count(10_000, "Updates between checkpoints.")
    save_ckpt_seconds: float = key(180.0, "Longest time between checkpoints.", above=0)
    mini_batch_size: int = count(256, "Roots in a reanalysis call.")
    reward_loss_coeff: float = amount(
        RECIPE, "Weight of the reward and end-flag losses.", at_most=LARGEST
    )
    value_loss_coeff: float = amount(
        RECIPE, "Weight of the value loss (half the cross-entropy).", at_most=LARGEST
    )
    policy_loss_coeff: float = amount(RECIPE, "Weight of the policy loss.", at_most=LARGEST)
    policy_gradient_scale: float = amount(
        RECIPE, "Scales the gradient that the policy sends into the latents.", at_most=LARGEST
    )
    consistency_coeff: float = amount(RECIPE, "Weight of the consistency loss.", at_most=LARGEST)
    centre_consistency: bool = key(
        RECIPE, "That loss first takes the batch's mean from both sides."
    )
    decoder_coeff: float = amount(
        10.0, "Weight of the decoder's mean squared error.", at_most=LARGEST
    )
    final_entropy: float | None = key(
        RECIPE,
        "A continuous policy's entropy for each dimension is held above a target, which falls "
        "from 0.4 to this over the run; null: no target.",
        at_least=-10,
        at_most=0.6,
    )
    entropy_coeff: float = amount(
        RECIPE,
        "Entropy bonus of a continuous policy.",
        at_most=LARGEST,
    )
    policy_target: Literal["tempered", "candidates", "paper"] = key(
        RECIPE,
        "`candidates`: the policy fits all actions or candidates under their weights. "
        "`tempered`: so too, but a discrete policy is flattened before each search in training, "
        "and the freshest targets count most. "
        "`paper`: only the chosen candidate, when actions have several dimensions.",
    )
    max_grad_norm: float = key(
        5.0, "The gradient's norm is clipped to this.", above=0, at_most=LARGEST
    )
    value_target: Literal["td", "mixed", "sarsa", "search", "max", "optimistic"] = key(
        RECIPE,
        "The value target; see the page on the algorithm.",
    )
    start_use_mix_training_steps: int = amount(RECIPE, "`mixed` is TD for so many first updates.")
    mixed_value_threshold: int = amount(RECIPE, "`mixed` is TD for so many newest transitions.")
    compile: bool = key(
        AUTO,
        "Compile the update and the search, which needs a C++ compiler. "
        "`auto`: for longer runs; see the page on performance.",
    )
    precision: Literal["float32", "bfloat16"] = key(
        AUTO, "Precision of training's updates and searches. `auto`: see the page on performance."
    )


@dataclass(frozen=True)
class DataSettings:
    total_transitions: int = amount(30_000, "The budget of experience; 0: only `dataset` is used.")
    dataset: str | None = key(
        None, "Fills the replay first: a Minari dataset's id or folder, or a run folder."
    )
    logged_transitions: int = amount(0, "A record of that dataset's size. Each run writes it anew.")
    save_as_dataset: bool = key(False, "At the end, write the run's experience for Minari.")
    num_envs: int = count(4, "Environments in each data worker.", at_most=16_384)
    buffer_size: int = count(1_000_000, "Most transitions in the replay, beside the logged ones.")
    top_transitions: int | None = count(None, "Only this many newest transitions are sampled.")
    trajectory_size: int = count(RECIPE, "Most transitions of one environment in a shipment.")
    persistence: float = key(
        0.0,
        "Chance that the last action is held, at full strength if continuous, in the warm-up, "
        "until the first reward, and in curious steps. Held actions reach further than jittering "
        "ones.",
        at_least=0,
        at_most=1,
    )
    sync: bool = key(False, "Data workers collect in lockstep rounds.")
    env_processes: bool = key(False, "Step each environment in a process of its own.")
    storage: Literal["memory", "disk"] = key("memory", "Where the replay keeps observations.")
    save_video: bool = key(
        False, "Record the training episodes of each worker's first environment."
    )


@dataclass(frozen=True)
class MctsSettings:
    algorithm: Literal["gumbel", "puct"] = key("gumbel", "Gumbel search, or MuZero's pUCT.")
    num_simulations: int = count(
        AUTO, "Simulations a search. `auto`: by the family and actions.", at_most=100_000
    )
    num_top_actions: int = count(
        AUTO, "Root candidates. `auto`: by the family and actions.", at_most=WIDEST
    )
    num_sampled_actions: int = count(AUTO, "Joint actions drawn at the root.", at_most=WIDEST)
    std_magnification: float = key(
        RECIPE, "Widens the exploring candidates' spread.", above=0, at_most=LARGEST
    )
    max_reach: float | None = key(
        RECIPE,
        "Before the tanh, caps each candidate's spread and an exploring one's mean; null: no cap.",
        above=0,
        at_most=LARGEST,
    )
    mean_candidate: bool = key(RECIPE, "In evaluation, one candidate is the policy's mean.")
    eval_factor: int = count(
        1, "In evaluation, multiplies the simulations and the candidates.", at_most=10_000
    )
    mirrored: bool = key(
        RECIPE, "In training, continuous candidates come in pairs with opposite noise."
    )
    inner_spread: float = amount(
        RECIPE,
        "Scales the spread of continuous actions below the root; 0: the policy's mean alone.",
        at_most=LARGEST,
    )
    c_visit: float = amount(50.0, "Offset of the visit count in the scale of Q.", at_most=LARGEST)
    c_scale: float = amount(
        RECIPE,
        "Scale of Q against the logits.",
        at_most=LARGEST,
    )
    value_minmax_delta: float = key(0.01, "Least range over which Q is normalised.", above=0)
    c_init: float = amount(1.25, "pUCT: weight of the prior against Q.", at_most=LARGEST)
    c_base: float = key(19652.0, "pUCT: visits over which that weight grows.", above=0)
    dirichlet_alpha: float = key(
        0.3, "pUCT: concentration of the noise at the root.", above=0, at_most=LARGEST
    )
    explore_frac: float = amount(0.25, "pUCT: share of that noise in training.", at_most=1)
    waves: bool = key(True, "Gumbel: one model call for each round, or else for each simulation.")


@dataclass(frozen=True)
class ReanalyzeSettings:
    max_age: int | None = count(
        RECIPE, "Updates that one sweep of the replay takes; null: no sweeps."
    )
    searches_per_update: float | None = amount(
        None, "Sets the rate of reanalysis directly.", at_most=1_000_000
    )

    @property
    def enabled(self) -> bool:
        rate = self.searches_per_update
        return bool(self.max_age if rate is None else rate)


@dataclass(frozen=True)
class SupportSettings:
    range: tuple[float, float] | None = key(
        None,
        "Lowest and highest value, in the environment's units; null: from the data.",
        at_least=-LARGEST,
        at_most=LARGEST,
    )
    bins: int = key(RECIPE, "Number of points.", at_least=2, at_most=MOST_BINS)
    transformed: bool = key(
        AUTO,
        "`range` is given after h, and `scale` replaces `bins`. "
        "`auto`: as in the recipe whose range it is, or else on for Atari.",
    )
    scale: float = key(1.0, "Distance between the points of a transformed range.", above=0)

    @property
    def size(self) -> int:
        if self.transformed and self.range:
            return round((self.range[1] - self.range[0]) / self.scale) + 1
        return self.bins


@dataclass(frozen=True)
class ModelSettings:
    reward_support: SupportSettings
    value_support: SupportSettings
    reward_scale: float | Literal["running"] | None = key(
        RECIPE,
        "Rewards are multiplied by it for learning. `running`: from the data, as it grows; "
        "null: from the first rewards alone.",
        above=0,
        at_most=LARGEST,
    )
    raw_means: bool = key(
        RECIPE,
        "Rewards and values are true expectations, on bins that never move. Off, they are "
        "averaged after h, as in the paper.",
    )
    twin_values: bool = key(
        RECIPE,
        "`compact_agent`'s value is the smaller of two numbers, and has no bins. Off by default "
        "where you set its bins or range, or supply the value head.",
    )
    value_prefix: bool = key(RECIPE, "Predict reward sums with an LSTM.")
    lstm_hidden_size: int = count(RECIPE, "Units of that LSTM.", at_most=WIDEST)
    lstm_horizon_len: int = count(5, "Steps between its resets.", at_most=1_000_000)
    num_blocks: int = amount(
        RECIPE, "Residual blocks in the representation and in the dynamics.", at_most=MOST_STEPS
    )
    init_zero: bool = key(True, "The last layer of each head starts at zero.")
    projector: bool = key(RECIPE, "Consistency goes through a projector and a predictor.")
    patches: bool = key(
        AUTO,
        "`compact_agent` reads images and grids in patches, or else through strided convolutions. "
        "`auto`: on, unless you supply an encoder or a network.",
    )
    standardise_grids: bool = key(True, "Each cell of a grid is standardised, as a vector is.")
    decoder: bool = key(
        RECIPE,
        "Each latent must also tell what was observed there. Off by default where it has nothing "
        "to tell, and for a whole network of your own.",
    )
    end_flag: bool = key(
        RECIPE,
        "`compact_agent` predicts terminations, and counts nothing after one. Off by default "
        "for Atari, DMC and a whole network of your own.",
    )
    bonus_head: bool = key(
        AUTO, "A head learns curiosity's bonus, or else there is none. `auto`: with `rl.curiosity`."
    )
    memory: bool = key(
        False, "The network also reads a state that holds the episode's past, with its actions."
    )
    periodic: bool = key(
        False, "The network also gets the sine and cosine of each number in an observed vector."
    )
    min_std: float = key(
        RECIPE,
        "Floor of a continuous policy's spread.",
        above=0,
        at_most=LARGEST,
    )
    policy_action_num: int = count(AUTO, "Root candidates drawn from the policy.", at_most=WIDEST)
    random_action_num: int = amount(
        AUTO, "Root candidates drawn with a wider spread.", at_most=WIDEST
    )
    hidden_shape: int = count(RECIPE, "Size of a vector latent.", at_most=WIDEST)
    rep_net_shape: int = count(RECIPE, "Inner width of the representation.", at_most=WIDEST)
    dyn_shape: int = count(RECIPE, "Inner width of the dynamics.", at_most=WIDEST)
    act_embed_shape: int = count(RECIPE, "Size of the action embedding.", at_most=WIDEST)
    rew_net_shape: tuple[int, ...] = count(
        RECIPE, "Hidden layers of the reward head.", at_most=WIDEST
    )
    val_net_shape: tuple[int, ...] = count(
        RECIPE, "Hidden layers of the value head.", at_most=WIDEST
    )
    pi_net_shape: tuple[int, ...] = count(
        RECIPE, "Hidden layers of the policy head.", at_most=WIDEST
    )
    proj_hid_shape: int = count(512, "Inner width of a vector latent's projector.", at_most=WIDEST)
    proj_shape: int = count(128, "Its output size.", at_most=WIDEST)
    pred_hid_shape: int = count(512, "Inner width of a vector latent's predictor.", at_most=WIDEST)
    pred_shape: int = count(128, "Its output size; must equal `proj_shape`.", at_most=WIDEST)
    use_bn: bool = key(RECIPE, "Batch norm in the heads of a vector latent.")
    num_channels: int = key(RECIPE, "Channels of the convolutions.", at_least=2, at_most=8192)
    reduced_channels: int = count(16, "Channels into each head of a spatial latent.", at_most=8192)
    fc_layers: tuple[int, ...] = count(
        (32,), "Hidden layers of those heads; doubled for a continuous policy.", at_most=WIDEST
    )
    down_sample: bool = key(True, "A spatial latent is 16 times smaller than the frame each way.")
    action_embedding_dim: int = count(16, "Planes of the action in spatial dynamics.", at_most=8192)
    projection_layers: tuple[int, int] = count(
        (1024, 1024), "Inner and output width of a spatial latent's projector.", at_most=WIDEST
    )
    projection_head_layers: tuple[int, int] = count(
        (256, 1024), "The same for its predictor.", at_most=WIDEST
    )


@dataclass(frozen=True)
class ActorSettings:
    data_worker: int = count(1, "Data workers.", at_most=4096)
    batch_worker: int = count(
        1, "Reanalyze workers; no more start than the cores can serve.", at_most=4096
    )


@dataclass(frozen=True)
class DdpSettings:
    world_size: int = count(1, "Trainer ranks spawned with `torch.multiprocessing`.", at_most=1024)
    training_size: int = count(
        1, "Above 1: this many times `world_size` ranks, all Ray actors.", at_most=1024
    )
    address: str | None = key(None, "`host` or `host:port` of rank 0, where the ranks meet.")

    @property
    def ranks(self) -> int:
        return self.world_size * self.training_size


@dataclass(frozen=True)
class RaySettings:
    single_process: bool = key(False, "The roles take turns in one process, without Ray.")
    address: str | None = key(
        None, "A running cluster to join; null: a private local Ray, or that of `ray job submit`."
    )


@dataclass(frozen=True)
class WatchdogSettings:
    startup_timeout: float = key(600.0, "Seconds that a role may take to start.", above=0)
    timeout: float = key(30.0, "Seconds without a heartbeat that count as a hang.", at_least=2)
    max_restarts: int = amount(3, "Restarts of one worker, and of the whole run, before it fails.")


@dataclass(frozen=True)
class WandbSettings:
    mode: Literal["auto", "online", "offline", "disabled"] = key(
        "auto", "`auto` goes online when you are logged in, and otherwise logs offline."
    )
    project: str = key("frugalzero", "The W&B project.")
    tag: str | None = key(None, "The run's name is `<game>-<tag>`; null: the top-level `tag`.")


@dataclass(frozen=True)
class LogSettings:
    log_interval: int = count(100, "Updates between rows of training metrics.")
    tensorboard: bool = key(False, "Also write the metrics for TensorBoard, in the run folder.")


@dataclass(frozen=True)
class EvalSettings:
    n_episodes: int = amount(
        AUTO,
        "Episodes of the final evaluation, of `mode=eval` and of `mode=export`; 0: none. "
        "`auto`: 10, and more within `extra_steps`.",
        at_most=1_000_000,
    )
    extra_steps: int = amount(
        AUTO,
        "Transitions that further final episodes may take, where scores are noisy. "
        "`auto`: about a twentieth of the run's time, or 0 if you give `n_episodes`.",
    )
    baseline: str | None = key(
        None, "`file.py:name` of your own controller, which plays the final episodes too."
    )
    opponent: str | None = key(
        None, "In a game, the agent file or run folder to play against; null: a random player."
    )
    max_episode_steps: int = count(
        AUTO,
        "Transitions after which an evaluation episode is cut off. "
        "`auto`: the environment's own limit, else `env.max_episode_steps`, else 27,000.",
    )
    model_path: str | None = key(None, "Run folder or agent file for `mode=eval` or `mode=export`.")
    save_path: str | None = key(None, "Where they write; null: `eval/` or `export/` by the agent.")
    videos: int = amount(1, "How many of those episodes are recorded.")
    overlay: bool = key(False, "Videos show the value and the search's preference.")
    verbose: int = amount(0, "Above 0, `mode=eval` prints each episode's score.")


@dataclass(frozen=True)
class ReportSettings:
    runs: str = key("results", "The folder whose runs `mode=report` shows.")


@dataclass(frozen=True)
class PartSettings:
    factory: str | None = key(None, "`file.py:name` of the class or function that makes it.")
    kwargs: dict[str, Any] = key({}, "Keyword arguments for that.")


PARTS = ("encoder", "network", "loss", "value_target", "optimizer", "planner", "callback")
NETWORK_MODULES = ("representation", "dynamics", "reward", "value", "policy")
FAMILIES = {  # the kind of network, by `agent_name`
    "compact_agent": "compact",
    "atari_agent": "pixel",
    "dmc_state_agent": "state",
    "dmc_image_agent": "pixel",
}


Recipe = Literal[
    "discrete",
    "continuous",
    "games",
    "offline",
    "offline_images_discrete",
    "atari",
    "dmc_state",
    "dmc_image",
]


@dataclass(frozen=True)
class Config:
    env: EnvSettings
    rl: RlSettings
    optimizer: OptimizerSettings
    priority: PrioritySettings
    train: TrainSettings
    data: DataSettings
    mcts: MctsSettings
    reanalyze: ReanalyzeSettings
    model: ModelSettings
    actors: ActorSettings
    ddp: DdpSettings
    ray: RaySettings
    watchdog: WatchdogSettings
    wandb: WandbSettings
    log: LogSettings
    eval: EvalSettings
    report: ReportSettings
    encoder: PartSettings
    network: PartSettings
    loss: PartSettings
    value_target: PartSettings
    planner: PartSettings
    callback: PartSettings
    mode: Literal["train", "eval", "report", "check", "export"] = key("train", "What to do.")
    resume: str | None = key(None, "A run folder to carry on; `auto`: `save_path`, if it has one.")
    trust_code: bool = key(
        False, "On the command line: run the code that a stored agent, run or dataset names."
    )
    algorithm: Literal["efficientzero_v2", "efficientzero_v1", "muzero"] = key(
        "efficientzero_v2", "A baseline sets the keys in which it differs."
    )
    recipe: Recipe | None = key(
        AUTO,
        "The file in `config/recipe/` that gives the defaults. `auto`: the paper's for its "
        "families, or else by the spaces and whether the run is offline.",
    )
    agent_name: Literal["compact_agent", "atari_agent", "dmc_state_agent", "dmc_image_agent"] = key(
        "compact_agent", "The network family."
    )
    augmentation: tuple[Literal["shift", "intensity"], ...] = key(
        RECIPE, "Applied to images in training."
    )
    save_path: str | None = key(
        None, "On the command line, the run folder; in a file, the folder above it."
    )
    tag: str = key("run", "A label for the run.")
    device: str = key(
        AUTO,
        "`cpu`; `cuda:N`, a GPU for each rank from that one on; or `cuda`, whose "
        "workers also take the other GPUs. "
        "`auto`: `cuda:0` if there is one and the network is large.",
    )
    threads: int = count(
        AUTO, "Torch threads of each trainer rank. `auto`: by cores and network.", at_most=1024
    )

    @property
    def family(self) -> str:
        return FAMILIES[self.agent_name]

    @property
    def gamma(self) -> float:
        """The discount per transition."""
        return float(self.rl.discount**self.env.n_skip)

    @property
    def parts(self) -> dict[str, PartSettings]:
        """Those that the user supplies."""
        return {name: getattr(self, name) for name in PARTS if getattr(self, name).factory}

    @property
    def offline(self) -> bool:
        return self.data.total_transitions == 0

    @property
    def earning_transitions(self) -> int:
        """Those over which the updates are spread. The logged ones are there from the start."""
        logged = min(self.data.logged_transitions, _MOST_LOGGED_THAT_EARN)
        return logged + self.data.total_transitions

    @property
    def online_updates(self) -> int:
        if self.train.training_steps is not None:
            return self.train.training_steps
        if self.offline and self.train.offline_training_steps:
            return 0
        return _share(self.train.replay_ratio, self.earning_transitions)

    @property
    def total_updates(self) -> int:
        offline = self.train.offline_training_steps
        if offline is None:
            offline = _share(self.train.offline_ratio, self.online_updates)
        return self.online_updates + offline

    @property
    def capacity(self) -> int:
        data = self.data
        return data.logged_transitions + min(data.buffer_size, data.total_transitions)

    @property
    def evaluates(self) -> bool:
        return bool(self.train.eval_n_episode or self.eval.n_episodes)

    @property
    def plain(self) -> "Config":
        """On the plain path: eager, and in float32."""
        train = dataclasses.replace(self.train, compile=False, precision="float32")
        return dataclasses.replace(self, train=train)

    @property
    def run_name(self) -> str:
        return f"{self.env.game}-{self.wandb.tag or self.tag}"


@functools.cache
def _share(ratio: float, whole: int) -> int:
    # Through the decimal text, because 0.29 * 100 is 28.999... in binary.
    return math.floor(Fraction(str(ratio)) * whole)


def _describe(group: Any, prefix: str) -> Iterator[tuple[str, Key]]:
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(field.type):
            yield from _describe(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, Key(type=field.type, **field.metadata)


KEYS: dict[str, Key] = dict(_describe(Config, ""))
KWARGS = tuple(name for name in KEYS if name.endswith(".kwargs"))  # mappings with any entries
GROUPS = {name.rpartition(".")[0] for name in KEYS} - {""} | {*KWARGS}


def assemble[Group](group: type[Group], values: Mapping[str, Any], prefix: str = "") -> Group:
    """Build a group of settings from resolved values by dotted key."""

    def member(field: dataclasses.Field[Any]) -> Any:
        if isinstance(field.type, type) and dataclasses.is_dataclass(field.type):
            return assemble(field.type, values, f"{prefix}{field.name}.")
        value = values[prefix + field.name]
        return tuple(value) if isinstance(value, list) else value

    return group(**{field.name: member(field) for field in dataclasses.fields(group)})  # type: ignore[arg-type]


def flatten(config: Config) -> dict[str, Any]:
    """The values by dotted key, without those that are meant for one command alone."""
    passing = {"save_path": None, "resume": None, "trust_code": False}
    return {name: attrgetter(name)(config) for name in KEYS} | passing
