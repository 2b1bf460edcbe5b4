"""Whether a host kills processes at logout, judged from a scratch copy of its files."""

import pytest

from cockpit_cli.doctor_logout import check_logout

MAIN = "etc/systemd/logind.conf"
KILLS = {MAIN: "[Login]\nKillUserProcesses=yes\n"}
SERVICE = {"proc/7/cgroup": "0::/user.slice/user-1.slice/user@1.service/app.slice/x.service"}


def check(root, files, user="ann"):
    for name, text in ({"run/systemd/system/x": ""} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return check_logout(user, 7, "/bin/cockpit", root)


@pytest.mark.parametrize(
    ("files", "survives"),
    [
        ({}, True),
        ({MAIN: "#KillUserProcesses=no"}, True),
        ({"usr/lib/systemd/logind.conf": "#KillUserProcesses=yes"}, False),
        (KILLS, False),
        (KILLS | {f"{MAIN}.d/a.conf": "KillUserProcesses = no"}, True),
        ({"usr/lib/systemd/logind.conf.d/a.conf": "KillUserProcesses=1"}, False),
        (KILLS | {f"{MAIN}.d/a.conf": "KillExcludeUsers=ann\nKillExcludeUsers=bob"}, True),
        (KILLS | {f"{MAIN}.d/a.conf": "KillOnlyUsers=bob"}, True),
        ({MAIN: "KillOnlyUsers=bob ann"}, False),
        (SERVICE, False),
        (KILLS | SERVICE, False),
        (KILLS | {"var/lib/systemd/linger/ann": ""}, False),
        (KILLS | SERVICE | {"var/lib/systemd/linger/ann": ""}, True),
    ],
)
def test_loginds_settings_are_read_as_logind_reads_them(tmp_path, files, survives):
    assert check(tmp_path, files).ok is survives


def test_the_fix_is_spelt_out(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBAGENT_COCKPIT_HOME", "/srv/my home")
    detail = check(tmp_path, KILLS).detail
    assert "loginctl enable-linger ann" in detail
    assert "systemd-run --user --unit=subagent-cockpit " in detail
    assert "'--setenv=SUBAGENT_COCKPIT_HOME=/srv/my home' /bin/cockpit engine run" in detail


def test_root_is_spared_by_default(tmp_path):
    assert check(tmp_path, KILLS, user="root").ok
