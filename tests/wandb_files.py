"""Reads back what the W&B client wrote offline."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

# A .wandb file is a LevelDB log after a header: blocks of chunks, which join up to records.
FILE_HEADER = 7
BLOCK = 32768
CHUNK_HEADER = struct.Struct("<IHB")  # checksum, length, kind
WHOLE, LAST = 1, 4


@dataclass
class WandbRun:
    """One start of a run. A resume makes another with the same id."""

    files: Path  # a video's `path` is relative to it
    id: str = ""
    name: str = ""
    group: str = ""
    project: str = ""
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)  # rows, each with `_step`
    summary: dict = field(default_factory=dict)
    x_axes: dict = field(default_factory=dict)  # by the name or pattern of metrics
    exit_code: int | None = None


def read_wandb_runs(folder):
    """Every offline W&B run at or under `folder`, by path and then by time."""
    return [_read(path) for path in sorted(Path(folder).rglob("offline-run-*/run-*.wandb"))]


def _read(path):
    run = WandbRun(path.parent / "files")
    for record in _records(path.read_bytes()):
        match record.WhichOneof("record_type"):
            case "run":
                run.id, run.name = record.run.run_id, record.run.display_name
                run.group, run.project = record.run.run_group, record.run.project
                _merge(run.config, record.run.config.update)
            case "config":
                _merge(run.config, record.config.update)
            case "history":
                run.history.append(_merge({"_step": record.history.step.num}, record.history.item))
            case "summary":
                _merge(run.summary, record.summary.update)
            case "metric":
                metric = record.metric
                run.x_axes[metric.name or metric.glob_name] = metric.step_metric
            case "exit":
                run.exit_code = record.exit.exit_code
    return run


def _merge(mapping, items):
    for item in items:
        *parents, name = item.nested_key or [item.key]
        node = mapping
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = json.loads(item.value_json)
    return mapping


def _records(data):
    position, pending = FILE_HEADER, b""
    while position + CHUNK_HEADER.size <= len(data):
        if (room := BLOCK - position % BLOCK) < CHUNK_HEADER.size:
            position += room
            continue
        _, length, kind = CHUNK_HEADER.unpack_from(data, position)
        position += CHUNK_HEADER.size + length
        pending += data[position - length : position]
        if kind in (WHOLE, LAST) and position <= len(data):
            yield Record.FromString(pending)
            pending = b""
