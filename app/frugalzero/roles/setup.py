"""What every role is built from."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from frugalzero.model.thumbnails import thumbnail_shape
from frugalzero.replay.frames import frame_bytes
from frugalzero.settings.schema import Config
from frugalzero.spec import Part, Spec

MOST_AT_ONCE = 32  # episodes of an evaluation
_BYTES_IN_A_FETCH = 8_000_000
_MOST_UPDATES_IN_A_GRANT = 20
# A GPU idles between grants. But until its pool has filled, a fetch is as large as a streamed one.
_FEWEST_POOLED = 5  # for each rank: a rank fetches only its part, and all call the one replay
_FEWEST_FETCHES = 25  # in a run, or batches fetched ahead would miss much of its data


@dataclass(frozen=True)
class Setup:
    config: Config
    spec: Spec
    spaces: str  # the codec as JSON, for agent files
    folder: Path  # on the driver's machine
    started: float  # the time at which `wall_seconds` was 0
    reanalyzers: int = 1
    checkpoint: Path | None = None  # to carry on from
    user_code: tuple[str, ...] = ()  # files that other machines need for the environment
    pool_rows: int = 0  # frames that a reader keeps on its device; 0: they are streamed
    masked: bool = False  # the environment was seen to give an action mask
    log: tuple[Path, ...] = ()  # the pieces of `data.dataset`, for a run that starts
    rig: str | None = None  # the address of the process that holds `env.instances`
    # The files that hold a resume's new settings. Nothing is written until those make an update.
    unproven: dict[str, bytes] = field(default_factory=dict)

    @property
    def chunk(self) -> int:
        """Most updates in a grant, and so batches in a fetch: small ones share a call."""
        fitting = _BYTES_IN_A_FETCH // batch_bytes(self.config, self.spec)
        if self.pool_rows and self.config.device != "cpu":
            fitting = max(fitting, _FEWEST_POOLED * self.config.ddp.ranks)
        fresh = fitting if self.config.offline else self.config.online_updates // _FEWEST_FETCHES
        return max(1, min(_MOST_UPDATES_IN_A_GRANT, fitting, fresh))


def pooled_spec(config: Config, spec: Spec) -> Spec:
    """What a pool holds. On a CPU that is an image's thumbnail, where nothing reads more of it.

    Each is then made once, and not in every batch that it is part of.
    """
    if (
        config.device != "cpu"
        or not config.model.patches
        or config.augmentation
        or config.loss.factory
    ):
        return spec

    def kept(part: Part) -> Part:
        shape = thumbnail_shape(part.shape) if part.kind == "image" else part.shape
        return part if shape == part.shape else Part(part.name, "grid", shape)

    return replace(spec, parts=tuple(map(kept, spec.parts)))


def batch_bytes(config: Config, spec: Spec) -> int:
    """An upper estimate for the global batch."""
    positions = config.rl.unroll_steps + 1
    frames = 2 * (config.env.n_stack + positions) * frame_bytes(spec)
    return config.train.batch_size * (frames + positions * target_bytes(config, spec))


def target_bytes(config: Config, spec: Spec) -> int:
    """About what a transition takes beside its observation."""
    sampled = config.mcts.num_sampled_actions * (spec.action_size + 1)
    return 64 + spec.flags + 4 * (spec.action_size if spec.discrete else sampled)
