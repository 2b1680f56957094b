"""Which files a confined kernel may read: the system, Python and the course without solutions."""

import os
import sys
from collections.abc import Iterable
from glob import glob

from torchclinic import course
from torchclinic.packs import COURSE

_SYSTEM = """/bin /sbin /lib* /sys /nix/store /gnu/store /opt/rocm* /opt/cuda /opt/intel
/usr/bin /usr/sbin /usr/lib* /usr/include /usr/share /usr/local
/etc/ld.so.* /etc/alternatives /etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf /etc/localtime
/etc/fonts /etc/mime.types /etc/os-release /etc/protocols /etc/services /etc/python3*
/etc/matplotlibrc"""
DEVICES = "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"


def existing(patterns: str) -> list[str]:
    return [path for pattern in patterns.split() for path in glob(pattern) if os.path.exists(path)]


def gpu_files() -> list[str]:
    return existing("/dev/nvidia* /dev/kfd /dev/dxg /dev/dri")


def readable(extra: Iterable[str]) -> list[str]:
    python = [sys.prefix, sys.base_prefix, *filter(os.path.isabs, sys.path)]
    python += filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    ours = map(str, (course.PACKAGE, COURSE.notebooks, COURSE.data))
    paths = {os.path.abspath(path) for path in (*existing(_SYSTEM), *python, *ours, *extra)}
    paths |= {os.path.realpath(path) for path in paths}
    return sorted(path for path in paths if os.path.exists(path) and path != "/")


def hidden(extra: Iterable[str]) -> list[str]:
    """A readable path inside a hidden one, such as the checkout's `.venv`, stays readable."""
    paths = {os.path.realpath(path) for path in (str(course.ROOT), str(COURSE.solutions), *extra)}
    return sorted(filter(os.path.isdir, paths))
