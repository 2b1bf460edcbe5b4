"""What the README's `make` commands say on a machine that is not ready for them."""

import os
import subprocess
import sys

from tests.docs.pages import ROOT


def test_set_up_names_the_package_to_install_when_venv_is_missing(tmp_path):
    (tmp_path / "ensurepip.py").write_text("raise ImportError")  # Debian packages it apart
    (tmp_path / "python").symlink_to(sys.executable)
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).symlink_to(ROOT / name)

    done = subprocess.run(
        ["make", "test", "PYTHON=./python"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )

    assert done.returncode != 0
    assert f"apt install python3.{sys.version_info.minor}-venv" in done.stderr
    assert not (tmp_path / ".venv").exists()
