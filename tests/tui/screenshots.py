"""Write screenshots/ from the scenes that the snapshot tests use: `make screenshots`."""

import tempfile
from pathlib import Path

from tests.tui import scenes
from tests.tui.pictures import svg

FOLDER = Path(__file__).parents[2] / "screenshots"


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, scenes.team(scratch) as cockpit:

        def save(name):
            (FOLDER / f"{name}.svg").write_text(svg(cockpit.still()), encoding="utf-8")
            print(f"screenshots/{name}.svg")
            scenes.back_to_the_start(cockpit)

        save("cockpit")
        cockpit.press("4")
        cockpit.sees("1 file changed")
        cockpit.press("enter")
        cockpit.sees("BUCKETS")
        save("changes")
        for name in ("create", "question", "palette"):
            scenes.open_dialog(cockpit, name)
            save(name)
        cockpit.resize(80, 24)
        save("small")
        cockpit.resize(120, 40)
        cockpit.press("T", "j", "enter")
        save("light")


if __name__ == "__main__":
    main()
