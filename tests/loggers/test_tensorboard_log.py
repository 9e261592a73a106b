import shutil

import pytest
from support import resume, rows, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_the_charts_match_the_metrics_after_a_resume_from_an_earlier_checkpoint(tmp_path):
    train(tmp_path, log__tensorboard=True, train__save_ckpt_interval=20, log__log_interval=2)
    shutil.rmtree(max((tmp_path / "checkpoints").glob("0*")))
    resume(tmp_path, data__total_transitions=160)
    events = EventAccumulator(str(tmp_path / "tensorboard"), purge_orphaned_data=False).Reload()
    for name, axis in (("loss/total", "updates"), ("train/return", "frames")):
        written, points = rows(tmp_path, name), events.Scalars(name)
        assert [point.step for point in points] == [row[axis] for row in written]
        assert [point.value for point in points] == pytest.approx([row[name] for row in written])
    assert events.Scalars("loss/total")[-1].step == 40
