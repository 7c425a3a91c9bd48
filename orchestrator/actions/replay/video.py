"""Making one video of replayed episodes, side by side."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pairsweep.orchestrator.errors import BadInput, PairsweepError
from pairsweep.orchestrator.files import replacing
from pairsweep.workers.spec.job import Lane
from pairsweep.workers.spec.text import one_line

if TYPE_CHECKING:
    from PIL.Image import Image

_TITLE_HEIGHT = 24
# Small frames are enlarged, so that a title fits above them.
_LEAST_WIDTH = 240


class Film:
    """The frames of each episode, in a folder of its own as numbered PNG files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._episodes: list[tuple[str, Path]] = []

    def new_episode(self, title: str, lane: Lane) -> Path:
        if not (lane.problem.gymnasium and lane.policy.traits.plays_in_world):
            raise BadInput(f"--video records an agent in a Gymnasium environment, which {title} is not.")
        folder = self._folder / str(len(self._episodes))
        folder.mkdir()
        self._episodes.append((title, folder))
        return folder

    def write(self, file: Path) -> None:
        import av

        if not all((folder / "0.png").exists() for _, folder in self._episodes):
            raise PairsweepError(f"{file} is not written, since an episode ended before its first frame.")
        rate = Fraction(json.loads((self._episodes[0][1] / "rate").read_text())).limit_denominator(1000)
        with replacing(file, durable=False) as sink, av.open(sink, "w", format="mp4") as container:
            stream = container.add_stream("libx264", rate=rate)
            stream.pix_fmt = "yuv420p"
            for number, picture in enumerate(self._pictures()):
                if not number:
                    stream.width, stream.height = picture.size
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode(None))

    def _pictures(self) -> Iterator["Image"]:
        """An episode that ends first keeps its last frame."""
        from PIL import Image

        counts = [len(list(folder.glob("*.png"))) for _, folder in self._episodes]
        with Image.open(self._episodes[0][1] / "0.png") as first:
            scale = -(-_LEAST_WIDTH // first.width)
            # The codec needs even sizes.
            width, height = (size * scale + size * scale % 2 for size in first.size)
        for number in range(max(counts)):
            panes = []
            for (title, folder), count in zip(self._episodes, counts, strict=True):
                step = min(number, count - 1)
                with Image.open(folder / f"{step}.png") as frame:
                    enlarged = frame.resize((width, height), Image.Resampling.NEAREST)
                panes.append((f"{one_line(title)}, {'ended at ' if step == count - 1 else ''}step {step}", enlarged))
            yield _side_by_side(panes)


def _side_by_side(panes: Sequence[tuple[str, "Image"]]) -> "Image":
    from PIL import Image, ImageDraw

    width, height = panes[0][1].size
    picture = Image.new("RGB", (width * len(panes), height + _TITLE_HEIGHT))
    for index, (title, frame) in enumerate(panes):
        pane = Image.new("RGB", (width, height + _TITLE_HEIGHT))
        pane.paste(frame, (0, _TITLE_HEIGHT))
        ImageDraw.Draw(pane).text((6, 4), title, fill="white", font_size=14)
        picture.paste(pane, (index * width, 0))
    return picture


@contextmanager
def filming(file: Path | None) -> Iterator[Film | None]:
    """Yield a film for the block's episodes, and then write it to `file`. Without a file there is none."""
    if file is None:
        yield None
        return
    if not find_spec("av"):
        raise BadInput('--video needs the video extra: pip install "pairsweep[video]"')
    if file.suffix.lower() != ".mp4" or file.is_dir() or not file.parent.is_dir():
        raise BadInput(f"--video {file}: name an .mp4 file in a folder that exists.")
    with TemporaryDirectory(prefix="pairsweep-") as folder:
        film = Film(Path(folder))
        yield film
        try:
            film.write(file)
        except OSError as error:
            raise BadInput(f"cannot write {file}: {error.strerror}.") from None
    print(one_line(f"Wrote {file}"))
