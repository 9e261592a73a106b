"""What people and their tools do to a run folder. None of it may cost the run anything."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from support import evaluate

from frugalzero.datasets.run_source import RunSource


def leave_things(folder, rng):
    """Returns the files, which must stay."""
    places = ("000003 copy", ".ipynb_checkpoints", "frames/.ipynb_checkpoints", "2024", "a.partial")
    names = [f"{place}/notes.txt" for place in places] + ["frames/.DS_Store", "1.txt"]
    file = folder / "checkpoints" / rng.choice(names)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine")
    return [file.relative_to(folder)]


def shorten_metrics(folder, rng):
    with (folder / "metrics.jsonl").open("r+b") as file:
        file.truncate(rng.randrange(1 + file.seek(0, 2)))


def save_metrics_in_an_editor(folder, _):
    (folder / "edited").write_bytes((folder / "metrics.jsonl").read_bytes().rstrip())
    (folder / "edited").replace(folder / "metrics.jsonl")


def delete_old_frames(folder, _):
    with suppress(FileNotFoundError):
        min((folder / "checkpoints/frames").glob("*.safetensors")).unlink()


def damage_old_frames(folder, rng):
    files = sorted((folder / "checkpoints/frames").glob("*.safetensors"))
    with suppress(FileNotFoundError), rng.choice(files).open("r+b") as file:
        file.seek(rng.randrange(1 + file.seek(0, 2)))
        file.write(b"damage")


def read_as_a_dataset(folder, _):
    with tempfile.TemporaryDirectory() as scratch:
        replay = RunSource(folder, Path(scratch)).replay
    assert replay.count - replay.oldest == min(replay.count, replay.capacity)
    assert not list(folder.glob("checkpoints/*.damaged"))


def evaluate_its_agents(folder, _):
    for file in folder.glob("*.safetensors"):
        evaluate(file)
    for results in folder.glob("eval*/eval.json"):
        agent = Path(json.loads(results.read_text())["model_path"]).stem
        assert results.parent.name in ("eval", f"eval-{agent}")


def leave_a_dataset(folder, _):
    (folder / "dataset-v0").mkdir(exist_ok=True)
    (folder / "dataset-v0/notes.txt").write_text("mine")
    return [Path("dataset-v0/notes.txt")]


def delete_agents(folder, _):
    for file in folder.glob("*.safetensors"):
        file.unlink()


def delete_logs(folder, _):
    shutil.rmtree(folder / "logs", ignore_errors=True)


def delete_settings(folder, _):
    (folder / "config.yaml").unlink(missing_ok=True)


def damage_identity(folder, rng):
    (folder / "checkpoints/run.json").write_text(rng.choice(["", '{"id": "a', "[]", "{}", "null"]))


MISHAPS = (
    leave_things,
    shorten_metrics,
    save_metrics_in_an_editor,
    delete_old_frames,
    damage_old_frames,
    read_as_a_dataset,
    evaluate_its_agents,
    leave_a_dataset,
    delete_agents,
    delete_logs,
    delete_settings,
    damage_identity,
)
