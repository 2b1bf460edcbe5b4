"""The table of mounts resolves a path as the system does."""

import os
from itertools import product

from cockpit_core.sandbox.mounts import Mounts


def test_a_path_is_resolved_through_any_links_and_dots(tmp_path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    for name, target in (("link", "folder/inner"), ("again", "link"), ("broken", "/no/such")):
        (tmp_path / name).symlink_to(target)
    mounts, names = Mounts("read"), ("folder", "link", "again", "broken", "absent", "..", ".", "")
    for steps in product(names, repeat=3):
        path = "/".join((str(tmp_path), *steps))
        assert mounts.real(path) == os.path.realpath(path)
