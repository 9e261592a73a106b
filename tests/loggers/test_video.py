import io

import av
import numpy as np
import pytest
from PIL import ImageColor

from frugalzero.loggers.video import FAVOURITE, PANEL_WIDTH, Recorder, annotate

FRAME = np.random.default_rng(0).integers(0, 256, (210, 160, 3), np.uint8)


@pytest.mark.parametrize("shape", [(210, 160, 3), (201, 333, 3), (1, 1, 3), (1, 301, 4), (5, 7, 1)])
def test_frames_of_any_size_play_back_in_the_format_of_browsers(shape):
    recorder = Recorder(12.5)
    for level in range(0, 250, 10):
        recorder.add(np.full(shape, level, np.uint8))
    with av.open(io.BytesIO(recorder.finish())) as video:
        stream = video.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert video.duration / av.time_base == pytest.approx(2)
        levels = [frame.to_ndarray(format="rgb24").mean() for frame in video.decode(stream)]
    assert levels == pytest.approx(range(0, 250, 10), abs=4)


def test_a_frame_of_another_size_is_fitted_to_the_first():
    recorder = Recorder(30)
    recorder.add(FRAME[::-1])
    recorder.add(np.zeros((300, 500, 3), np.uint8))
    with av.open(io.BytesIO(recorder.finish())) as video:
        assert [(frame.height, frame.width) for frame in video.decode()] == [(210, 160)] * 2


def test_no_frames_give_no_bytes():
    assert Recorder(30).finish() == b""


def favourite_bar(preference, discrete):
    """Its top row and its length."""
    panel = annotate(FRAME, 0.0, np.array(preference), discrete)[:, -PANEL_WIDTH:]
    rows, columns = np.nonzero((panel == ImageColor.getrgb(FAVOURITE)).all(-1))
    return rows.min(), np.ptp(columns) + 1


def test_the_panel_shows_the_value_beside_the_untouched_frame():
    low, high = (annotate(FRAME, value, np.ones(2), True) for value in (1.0, 2.0))
    np.testing.assert_array_equal(low[:, :-PANEL_WIDTH], FRAME)
    assert (low != high).any()


def test_a_bar_keeps_its_actions_row_and_grows_with_its_weight():
    first_row, short = favourite_bar([0.4, 0.3, 0.3], discrete=True)
    last_row, long = favourite_bar([0.1, 0.1, 0.8], discrete=True)
    assert first_row < last_row
    assert long == pytest.approx(2 * short, abs=1)


@pytest.mark.parametrize("discrete", [True, False])
def test_the_favourite_among_hundreds_is_shown(discrete):
    assert favourite_bar([0] * 499 + [1], discrete)[1] == favourite_bar([1], discrete)[1]
