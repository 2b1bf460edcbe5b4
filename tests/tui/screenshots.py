"""Draw the cockpit's pictures in screenshots/: `make screenshots`."""

import tempfile
from pathlib import Path

from tests.tui import animation, scenes
from tests.tui.pictures import svg

FOLDER = Path(__file__).parents[2] / "screenshots"


def still(scratch):
    with scenes.team(scratch) as cockpit:
        return svg(cockpit.still())


def moving(scratch):
    return animation.animated(list(animation.frames(scratch)))


def main():
    for name, draw in (("cockpit.svg", still), ("task.svg", moving)):
        with tempfile.TemporaryDirectory() as scratch:
            picture = draw(scratch)
        assert Path(scratch).name not in picture, f"{name} shows a path of this machine"
        (FOLDER / name).write_text(picture, encoding="utf-8")
        print(f"screenshots/{name}")


if __name__ == "__main__":
    main()
