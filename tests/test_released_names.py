"""What the released version's notebooks and docs import from the package is still there."""

import pkgutil
import re
import subprocess

import pytest

from tests.release import RELEASE
from torchclinic import course


def test_released_imports_resolve():
    command = ["git", "grep", "-h", "^from torchclinic", RELEASE, "--", "solutions/src", "docs"]
    done = subprocess.run(command, cwd=course.ROOT, capture_output=True, encoding="utf-8")
    if done.returncode:
        pytest.skip("needs the repository's history")
    lines = re.findall(r"^from (\S+) import ([\w, ]+)", done.stdout, re.MULTILINE)
    names = {f"{home}.{name.split()[0]}" for home, names in lines for name in names.split(",")}
    assert len(names) > 30
    for name in sorted(names):
        pkgutil.resolve_name(name)
