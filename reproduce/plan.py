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
    "finger_turn_hard",
    "quadruped_run",
    "walker_run",
    "hopper_stand",
    "hopper_hop",
)
OTHER_TASKS = (
    "reacher_hard",
    "walker_stand",
    "cartpole_balance_sparse",
    "acrobot_swingup",
    "cartpole_swingup_sparse",
    "finger_turn_easy",
    "quadruped_walk",
)
CONTROL_TASKS, CONTROL_SEEDS = (*TUNED_TASKS, *OTHER_TASKS), (0, 1)
LARGER_SEARCH = 8  # times the candidates and simulations of training
METHODS = ("EfficientZero V2", "TD-MPC2", "SimbaV2", "BRO")
SEEDS = (0, 1, 2)  # seeds from 100 up are for tuning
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
_DISCRETE = ("CartPole-v1", "LunarLander-v3", "Acrobot-v1", "Taxi-v4")
# Small objects twice, a maze, a scroller, a shooter, one where colour matters, and a rare reward.
TUNING_GAMES = ("Pong", "Breakout", "MsPacman", "RoadRunner", "Assault", "Qbert", "Freeway")
OTHER_GAMES = tuple(game for game in atari_baselines() if game not in TUNING_GAMES)
ATARI_GAMES, ATARI_SEEDS = (*TUNING_GAMES, *OTHER_GAMES), (0, 1)
SIZES, SIZE_TRANSITIONS = ("small", "medium", "large"), 10_000
SIZE_TASKS = {"HalfCheetah-v5": "Gym", "LunarLander-v3": "Gym", "walker_walk": "DMC"}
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


def timed(game: str, seed: int) -> list[Job]:
    """Ours, and the same two for as long as it took."""
    ours = gym(game, seed)
    return [ours] + [
        job._replace(study=f"{job.study}_timed", settings=job.settings[:-1], as_long_as=ours)
        for job in sb3(game, seed)
    ]


def cartpole(seed: int) -> list[Job]:
    """With no setting at all, and on the comparison's smaller budget."""
    return [Job("cartpole", "CartPole-v1", seed, (), "Gym"), gym("CartPole-v1", seed)]


def sized(game: str, size: str, seed: int) -> Job:
    suite = SIZE_TASKS[game]
    settings = f"env.env={suite}", f"data.total_transitions={SIZE_TRANSITIONS}", f"size={size}"
    return Job(f"size_{size}", game, seed, settings, suite)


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
    settings = "exp_config=dmc_state_cpu", budget, "eval.n_episodes=30"
    return Job("control", game, seed, settings, other_searches=True)


def control_frames(game: str) -> int:
    """The paper's budget, at which every method's score is given."""
    return published(game)[0].frames


def rivals(game: str) -> list[float]:
    """The published scores of METHODS."""
    scores = {entry.method: entry.score for entry in published(game)}
    return [scores[method] for method in METHODS]


def atari(game: str, seed: int) -> Job:
    """Few periodic episodes save minutes, and leave the training as it is."""
    sparing = ("train.eval_n_episode=1", "train.eval_interval=15000")
    return Job(
        "atari", game, seed, ("exp_config=atari_cpu", "eval.n_episodes=30", *sparing), "Atari"
    )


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
_PLANNED = (
    *(gym(game, seed) for seed in SEEDS for game in GYM_TASKS),
    *(job for seed in SEEDS for game in GYM_TASKS for job in sb3(game, seed)),
    *(job for seed in SEEDS for game in GYM_TASKS for job in timed(game, seed)),
    *(job for seed in CARTPOLE_SEEDS for job in cartpole(seed)),
    *(sized(game, size, seed) for seed in SEEDS for game in SIZE_TASKS for size in SIZES),
    *(control(game, seed) for seed in CONTROL_SEEDS for game in CONTROL_TASKS),
    *(pixels(game, seed) for seed in SEEDS for game in PIXEL_TASKS),
    *(job for seed in SEEDS for job in minatar(seed).values()),
    *(atari(game, seed) for seed in ATARI_SEEDS for game in ATARI_GAMES),
    SMALL,
    PAPER,
)
JOBS = tuple(dict.fromkeys(_PLANNED))  # two tables may share a run
