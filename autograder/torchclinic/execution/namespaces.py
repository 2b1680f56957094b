"""Linux namespaces: a kernel's own network, processes and view of the files."""

import ctypes
import os
import socket
import struct
from pathlib import Path

from torchclinic.execution.syscalls import call, prctl

_MOUNT, _UTS, _IPC, _USER, _PID, _NET = 0x20000, *(1 << bit for bit in (26, 27, 28, 29, 30))
_BIND_TREE, _PRIVATE_TREE, _DETACH = 0x5000, 0x44000, 2
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_SIOCSIFFLAGS, _LOOPBACK_UP = 0x8914, 0x49
_SCRATCH = "/tmp", "/dev/shm", "/content"  # the last is where Colab notebooks write


def unshare(*, everything: bool) -> None:
    """Leave the network. With `everything`, the next child is the first process of its own."""
    import fcntl

    user, group = os.geteuid(), os.getegid()
    call("unshare", _USER | _NET | _UTS | (_MOUNT | _IPC | _PID if everything else 0))
    Path("/proc/self/setgroups").write_bytes(b"deny")
    Path("/proc/self/uid_map").write_bytes(f"{user} {user} 1".encode())
    Path("/proc/self/gid_map").write_bytes(f"{group} {group} 1".encode())
    socket.sethostname("localhost")
    with socket.socket() as probe:  # ranks talk over the loopback
        fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _LOOPBACK_UP))


def change_root(
    root: str, readable: list[str], hidden: list[str], writable: list[str]
) -> list[str]:
    """Make the empty folder `root` the root, with only these paths. Returns what is writable."""
    _mount("none", "/", None, _PRIVATE_TREE)
    _mount("tmpfs", root)
    for path in _SCRATCH:
        os.makedirs(root + path)
        _mount("tmpfs", root + path, options="size=1g,nr_inodes=100000")

    # A place maps to what shows there; None covers it. Outer places are mounted first.
    sources = {path: os.path.realpath(path) for path in (*readable, *writable)}
    places: dict[str, str | None] = dict(sources)
    for place, source in sources.items():
        for path in hidden:
            if Path(path).is_relative_to(source):
                places[str(Path(place, Path(path).relative_to(source)))] = None
    for place in sorted(places):
        outer = next((str(p) for p in Path(place).parents if str(p) in places), None)
        shown, target = places[place], root + place
        if shown and outer and places[outer] and place not in writable:
            continue  # it shows already
        if shown is None or os.path.isdir(shown):
            os.makedirs(target, exist_ok=True)
        elif not os.path.exists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            Path(target).touch()
        if shown is None:
            _mount("tmpfs", target)
        else:
            _mount(shown, target, None, _BIND_TREE)

    os.mkdir(root + "/proc")
    _mount("proc", root + "/proc", "proc", 0xE)  # no setuid, devices or programs
    for name, number in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")]:
        os.symlink(f"/proc/self/fd{number}", f"{root}/dev/{name}")
    os.makedirs(root + "/dev/pts")  # IPython runs `!command` on a terminal
    _mount("devpts", root + "/dev/pts", "devpts", options="newinstance,ptmxmode=0666")
    os.symlink("pts/ptmx", root + "/dev/ptmx")

    os.chdir(root)
    call("pivot_root", b".", b".")
    call("umount2", b".", _DETACH)
    os.chdir("/")
    set_read_only("/", True, _AT_RECURSIVE)
    scratch = [path for path in _SCRATCH if path not in sources]  # else the real one shows there
    for path in (*scratch, *filter(os.path.isdir, writable)):
        set_read_only(path, False, 0)
    return [*scratch, *writable]


def drop_privileges() -> None:
    """For good: a program that it starts does not get them back, even as root."""
    prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def _mount(
    source: str, target: str, kind: str | None = "tmpfs", flags: int = 0, options: str = ""
) -> None:
    texts = [os.fsencode(text) if text else None for text in (source, target, kind, options)]
    call("mount", *texts[:3], ctypes.c_ulong(flags), texts[3])


def set_read_only(path: str, is_on: bool, flags: int) -> None:
    change = struct.pack("4Q", is_on, not is_on, 0, 0)
    call(_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, change, len(change))
