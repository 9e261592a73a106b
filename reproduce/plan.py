"""Which runs there are, in the order in which they are made."""

from typing import NamedTuple

from frugalzero.report.reference import atari_baselines, published

TUNED_TASKS = (
    "cartpole_balance",
    "cartpole_swingup",
    "ball_in_cup_catch",
    "reacher_easy",
    "finger_spin",
    "pendulum_swingup",
    "walker_walk",
    "cheetah_run",
)
OTHER_TASKS = (
    "reacher_hard",
    "walker_stand",
    "cartpole_balance_sparse",
    "acrobot_swingup",
    "cartpole_swingup_sparse",
    "finger_turn_easy",
    "finger_turn_hard",
    "hopper_stand",
    "hopper_hop",
    "quadruped_walk",
    "quadruped_run",
    "walker_run",
)
CONTROL_TASKS, CONTROL_SEEDS = (*TUNED_TASKS, *OTHER_TASKS), (0, 1)
LARGER_SEARCH = 8  # times the candidates and simulations of training
METHODS = ("EfficientZero V2", "TD-MPC2", "SimbaV2", "BRO")
SEEDS = (0, 1, 2)  # seeds from 100 up are for tuning
AGE_TASKS = ("cartpole_swingup", "walker_walk", "cheetah_run")
AGES = {"200": ["reanalyze.max_age=200"], "preset": [], "off": ["reanalyze.max_age=null"]}
AGE_TRANSITIONS = 10_000
# Each task's budget. The defaults were tuned on the first four, and on no other.
GYM_TASKS = {
    "CartPole-v1": 10_000,
    "LunarLander-v3": 50_000,
    "Hopper-v5": 50_000,
    "HalfCheetah-v5": 50_000,
    "Acrobot-v1": 30_000,
    "Pendulum-v1": 10_000,
    "Taxi-v4": 30_000,
    "Walker2d-v5": 50_000,
}
CARTPOLE_SEEDS = range(20)
TIMED_SEED = 20  # of no other table, so that both sides can be made anew on one machine
_DISCRETE = ("CartPole-v1", "LunarLander-v3", "Acrobot-v1", "Taxi-v4")
# Small objects twice, a maze, a scroller, a shooter, and one where colour matters.
TUNING_GAMES = ("Pong", "Breakout", "MsPacman", "RoadRunner", "Assault", "Qbert")
OTHER_GAMES = tuple(game for game in atari_baselines() if game not in TUNING_GAMES)
ATARI_GAMES, ATARI_SEEDS = (*TUNING_GAMES, *OTHER_GAMES), (0, 1)
PATCH_GAMES = ("MsPacman",)
PATCHES = ("env.profiles=false", "env.obs_shape=[1,60,60]")
# Two boards, two with rare rewards, one with a side goal, and one that the preset plays well.
HELD_GAMES = ("Alien", "Amidar", "Freeway", "BankHeist", "Frostbite", "Boxing")
_HELD = (
    *("env.n_skip=8", "data.total_transitions=50000", "eval.max_episode_steps=13500"),
    *("rl.td_steps=5", "data.persistence=0.9"),
    *("model.value_support.range=[-50,50]", "model.value_support.bins=81"),
)
PIXEL_TASKS = ("cartpole_swingup", "ball_in_cup_catch")
MINATAR, MINATAR_TRANSITIONS = "MinAtar/Breakout-v1", 30_000


class Job(NamedTuple):
    study: str
    game: str
    seed: int
    settings: tuple[str, ...]  # overrides, or the first arguments of a peer's script
    suite: str = "DMC"
    peer: str | None = None  # its script in benchmarks/peers
    as_long_as: "Job | None" = None  # a peer's last argument is then the seconds of that run
    other_searches: bool = False  # its final episodes are played again with those

    @property
    def name(self) -> str:
        return f"{self.study}/{self.game}-{self.seed}"


def gym(game: str, seed: int) -> Job:
    return Job("gym", game, seed, (f"data.total_transitions={GYM_TASKS[game]}",), "Gym")


def sb3(game: str, seed: int) -> list[Job]:
    """PPO, and the off-policy algorithm for the task's actions."""
    return [
        Job(f"sb3_{name}", game, seed, (name, game, str(GYM_TASKS[game])), "Gym", "sb3_zoo.py")
        for name in ("ppo", "dqn" if game in _DISCRETE else "sac")
    ]


def timed(game: str) -> list[Job]:
    """Ours, and the same two for as long as it took."""
    ours = gym(game, TIMED_SEED)
    return [ours] + [
        job._replace(study=f"{job.study}_timed", settings=job.settings[:-1], as_long_as=ours)
        for job in sb3(game, TIMED_SEED)
    ]


def cartpole(seed: int) -> list[Job]:
    """With no setting at all, and on the comparison's smaller budget."""
    return [Job("cartpole", "CartPole-v1", seed, (), "Gym"), gym("CartPole-v1", seed)]


def minatar(seed: int) -> dict[str, Job]:
    settings = (f"env.game=minatar:{MINATAR}", f"data.total_transitions={MINATAR_TRANSITIONS}")
    ours = Job("minatar", "MinAtarBreakout", seed, settings, "Gym")
    jobs = {"FrugalZero": ours}
    for name in ("ppo", "dqn"):
        theirs = (name, MINATAR, str(MINATAR_TRANSITIONS))
        jobs[name.upper()] = ours._replace(
            study=f"sb3_{name}", settings=theirs, peer="sb3_minatar.py", as_long_as=ours
        )
    return jobs


def pixels(game: str, seed: int) -> Job:
    return Job("pixels", game, seed, ("exp_config=dmc_image_cpu",))


def control(game: str, seed: int) -> Job:
    budget = f"data.total_transitions={control_frames(game) // 2}"
    return Job("control", game, seed, ("exp_config=dmc_state_cpu", budget), other_searches=True)


def control_larger(game: str, seed: int) -> Job:
    larger = f"mcts.eval_factor={LARGER_SEARCH}"
    return Job("control_larger", game, seed, ("exp_config=dmc_state_cpu", larger))


def control_frames(game: str) -> int:
    """The paper's budget, at which every method's score is given."""
    return published(game)[0].frames


def rivals(game: str) -> list[float]:
    """The published scores of METHODS."""
    scores = {entry.method: entry.score for entry in published(game)}
    return [scores[method] for method in METHODS]


def aged(game: str, age: str) -> Job:
    short = (f"data.total_transitions={AGE_TRANSITIONS}", "train.eval_interval=1000000")
    return Job(f"max_age_{age}", game, 0, (*control_larger(game, 0).settings, *short, *AGES[age]))


def atari(game: str, seed: int) -> Job:
    """Few periodic episodes save minutes, and leave the training as it is."""
    sparing = ("train.eval_n_episode=1", "train.eval_interval=15000")
    return Job("atari", game, seed, ("exp_config=atari_cpu", *sparing), "Atari")


def atari_patches(game: str) -> Job:
    return Job("atari_patches", game, 0, ("exp_config=atari_cpu", *PATCHES), "Atari")


def atari_held(game: str) -> Job:
    """The benchmark's frames, with half as many decisions."""
    usual = atari(game, 0)
    return usual._replace(study="atari_held", settings=(*usual.settings, *_HELD))


SMALL = Job("atari_small", "Boxing", 0, ("exp_config=atari_small",), "Atari")
# The first 20,000 transitions of the paper's run: no offline steps, and its warm-up of the rate.
PAPER = Job(
    "paper",
    "cartpole_swingup",
    0,
    (
        "exp_config=dmc_state",
        "data.total_transitions=20000",
        "train.offline_ratio=0",
        "optimizer.lr_warm_up=0.05",
    ),
)
# Paper-size networks train on 16 fixed transitions.
_FIT = (
    "data.total_transitions=16",
    "data.num_envs=1",
    "train.batch_size=8",
    "train.training_steps=0",
    "train.offline_training_steps=600",
    "optimizer.type=Adam",
    "optimizer.lr=3e-3",
    "optimizer.lr_decay_type=cosine",
    "augmentation=[]",
    "priority.use_priority=false",  # so that the errors are those of all transitions
    # Errors can vanish only against targets that stand still.
    "train.target_lag=false",
    "train.reanalyze_update_interval=1000000",
    "reanalyze.max_age=null",
    "model.init_zero=false",  # or the search prefers no action, and the policy has nothing to learn
    # At the paper's weights, the value error stalls at about a tenth of a bin.
    "train.value_loss_coeff=10",
    "train.reward_loss_coeff=5",
    "log.log_interval=25",
    "train.eval_interval=1000000",
    "eval.n_episodes=1",
    "eval.max_episode_steps=1",
)
# Atari's actions are held for long, so that so few transitions include rewards.
FITS = {
    Job("fit", game, 0, (f"exp_config={preset}", *_FIT, f"env.n_skip={held}")): preset
    for preset, game, held in (
        ("atari", "Alien", 16),
        ("atari", "DemonAttack", 24),
        ("dmc_image", "walker_walk", 2),
    )
}
_PLANNED = (
    *(gym(game, seed) for seed in SEEDS for game in GYM_TASKS),
    *(job for seed in SEEDS for game in GYM_TASKS for job in sb3(game, seed)),
    *(job for game in GYM_TASKS for job in timed(game)),
    *(job for seed in CARTPOLE_SEEDS for job in cartpole(seed)),
    *(control(game, seed) for seed in CONTROL_SEEDS for game in CONTROL_TASKS),
    *(control_larger(game, seed) for seed in SEEDS for game in TUNED_TASKS),
    *(aged(game, age) for game in AGE_TASKS for age in AGES),
    *(pixels(game, seed) for seed in SEEDS for game in PIXEL_TASKS),
    *(job for seed in SEEDS for job in minatar(seed).values()),
    *map(atari_patches, PATCH_GAMES),
    *map(atari_held, HELD_GAMES),
    *(atari(game, seed) for seed in ATARI_SEEDS for game in ATARI_GAMES),
    SMALL,
    PAPER,
    *FITS,
)
JOBS = tuple(dict.fromkeys(_PLANNED))  # two tables may share a run
