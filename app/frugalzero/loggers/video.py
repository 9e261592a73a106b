"""MP4 videos of episodes, and the panel that shows what the search thought."""

import io
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from frugalzero.spec import Array

if TYPE_CHECKING:
    from av.video.stream import VideoStream

LEAST_SIDE = 192  # smaller frames are enlarged, since a player would blur them
PANEL_WIDTH = 160
MARGIN = 8
LINE = 16
MOST_BARS = 18
BACKGROUND, INK, BAR, FAVOURITE = "#16181d", "#e8eaed", "#5b8def", "#f5b942"


class Recorder:
    """Encodes each frame as it comes. The first frame sets the size."""

    def __init__(self, fps: float) -> None:
        import av

        self._rate = Fraction(fps).limit_denominator(1001)
        self._buffer = io.BytesIO()
        self._container = av.open(self._buffer, "w", format="mp4")
        self._stream: VideoStream | None = None

    def add(self, frame: Array) -> None:
        """`frame` is uint8 [height, width, channels]."""
        import av

        pixels = _enlarged(frame)
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:  # yuv420p, which all browsers play, needs even sides
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if self._stream is None:
            stream = self._container.add_stream("h264", self._rate, {"preset": "veryfast"})
            codec = stream.codec_context
            codec.height, codec.width = pixels.shape[:2]
            codec.pix_fmt = "yuv420p"
            codec.thread_count = 1  # the cores are for training
            self._stream = stream
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
        self._container.mux(self._stream.encode(picture))

    def finish(self) -> bytes:
        """The MP4 file; empty if no frame was added."""
        if self._stream is not None:
            self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._buffer.getvalue()


def annotate(frame: Array, value: float, preference: Array, discrete: bool) -> Array:
    """The frame with a panel to its right: the value, and a bar for each action or candidate.

    Where not all fit, the heaviest are shown.
    """
    pixels = _enlarged(frame)
    height = max(len(pixels), LEAST_SIDE)
    panel = Image.new("RGB", (PANEL_WIDTH, height), BACKGROUND)
    top = MARGIN + 2 * LINE + MARGIN // 2
    room = min(MOST_BARS, (height - top - MARGIN) // LINE)
    shown = np.argsort(-preference, kind="stable")[:room]
    heading = "actions" if discrete else "candidates"
    if len(shown) < len(preference):
        heading += f": top {len(shown)} of {len(preference)}"
    _write(panel, MARGIN, MARGIN, f"value {value:.4g}")
    _write(panel, MARGIN, MARGIN + LINE, heading)

    # An action keeps its row from frame to frame. Candidates are drawn anew, so go by weight.
    left = MARGIN + (30 if discrete else 0)
    span = PANEL_WIDTH - MARGIN - 36 - left
    for row, index in enumerate(np.sort(shown) if discrete else shown):
        y = top + row * LINE
        share = float(np.nan_to_num(preference[index] / (preference.sum() or 1)))
        if discrete:
            _write(panel, MARGIN, y, str(index))
        box = (left, y + 2, left + max(1, round(share * span)), y + LINE - 2)
        panel.paste(FAVOURITE if index == shown[0] else BAR, box)
        _write(panel, box[2] + 4, y, f"{share:.0%}")
    pixels = np.pad(pixels, ((0, height - len(pixels)), (0, 0), (0, 0)))
    return np.hstack([pixels, np.asarray(panel)])


def _enlarged(frame: Array) -> Array:
    """As RGB, and by a whole factor, so that pixels stay sharp."""
    pixels = np.atleast_3d(frame)
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    factor = -(-LEAST_SIDE // max(pixels.shape[:2]))
    return pixels.repeat(factor, 0).repeat(factor, 1) if factor > 1 else pixels


def _write(panel: Image.Image, x: int, y: int, text: str) -> None:
    for character in text:
        glyph, advance = _glyph(character)
        panel.paste(INK, (x, y), glyph)
        x += advance


@cache
def _glyph(character: str) -> tuple[Image.Image, int]:
    # Pasting kept glyphs is several times faster than laying out the text of each frame.
    font = ImageFont.load_default(12)
    glyph = Image.new("L", (LINE, LINE))
    ImageDraw.Draw(glyph).text((0, 0), character, fill=255, font=font)
    return glyph, round(font.getlength(character))
