"""Tell whether a home lies on a network file system, where its locks and its WAL do not hold."""

import os
import re
import sys

from cockpit_core.client.home import HOME_VARIABLE

# Not 9p or virtiofs as such, which are also the one disk of some containers and small VMs.
_NETWORK = re.compile(
    r"nfs\d?|cifs|smb\w*|afs|afpfs|webdav|davfs|ceph|lustre|gpfs|beegfs|glusterfs|panfs|wekafs"
    r"|orangefs|pvfs2|ocfs2|gfs2|vboxsf|drvfs|fuse\.(sshfs|rclone|s3fs|gcsfuse|goofys|glusterfs"
    r"|ceph-fuse|juicefs|gvfsd-fuse|blobfuse2?|mountpoint-s3|vmhgfs-fuse)"
)
_LINUX_MOUNT = re.compile(r"(?:\S+ ){4}(\S+) .*? - (\S+) \S* (\S*)")
_BSD_MOUNT = re.compile(r".* on (/.*) \((\w+)()")
_ESCAPE = re.compile(r"\\([0-7]{3})")


def refusal(home: str) -> str:
    """Why this home cannot be used, or ""."""
    table = _table()
    for path in (home, os.path.realpath(os.path.join(home, "cockpit.db"))):
        if kind := network_kind(path, table):
            return (
                f"{path} is on a network file system ({kind}). Another machine can hold the "
                f"engine's lock there, and SQLite's WAL can be damaged. {local_advice(home)}"
            )
    return ""


def local_advice(home: str) -> str:
    place = f"/var/tmp/subagent-cockpit-{os.getuid()}"
    return (
        f"Use a local disk: put `export {HOME_VARIABLE}={place}` in your shell's profile, copy "
        f"{os.path.join(home, 'config.toml')} there if you have one, and run `cockpit setup`."
    )


def network_kind(path: str, table: str) -> str:
    """`table` is Linux's mountinfo, or what `mount` prints on macOS."""
    deepest, kind = "", ""
    for line in table.split("\n"):
        if found := _LINUX_MOUNT.match(line) or _BSD_MOUNT.match(line):
            point = _ESCAPE.sub(lambda code: chr(int(code[1], 8)), found[1]).rstrip("/") + "/"
            if f"{path}/".startswith(point) and len(point) >= len(deepest):  # the last is on top
                deepest, kind = point, "drvfs" if "aname=drvfs" in found[3] else found[2]
    return kind if _NETWORK.fullmatch(kind) else ""


def _table() -> str:
    try:
        if sys.platform == "darwin":
            import subprocess

            return os.fsdecode(subprocess.run(["/sbin/mount"], capture_output=True).stdout)
        with open("/proc/self/mountinfo", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
