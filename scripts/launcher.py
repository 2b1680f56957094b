"""The body of run.py: keep .venv installed, then hand over to it. Standard library only."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALLED = VENV / "torchclinic-course"
UNFINISHED = VENV / "torchclinic-installing"
OLDEST_TORCH = (2, 10)
NOTHING_COLLECTED = 5  # pytest's exit status
HELP_FLAGS = ("-h", "--help")
TOP_LEVEL_FLAGS = (*HELP_FLAGS, "--version")


class Stop(Exception):
    """What went wrong, and the next step."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # standard output is kept for --json


def python(*arguments: str, quiet: bool = False) -> bool:
    """Run the environment's Python, and say whether that went well."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        return subprocess.call([PYTHON, *arguments], cwd=ROOT, stdout=output, stderr=output) == 0
    except OSError:
        return False


def make_environment() -> None:
    if python("-m", "pip", "--version", quiet=True):
        return
    try:
        import ensurepip  # noqa: F401  (Debian ships venv without it)
        import venv
    except ImportError:
        raise Stop(
            "This Python has no working venv module. Install it (on Debian or Ubuntu: sudo apt "
            f"install python3.{sys.version_info[1]}-venv) and run this command again."
        ) from None
    say("Making the environment .venv")
    try:
        forget_half_installed()
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise Stop(f"Could not make {VENV} ({error}). Delete it and try again.") from None


def installed_packages() -> list[Path]:
    patterns = "lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info"
    return [path for pattern in patterns for path in VENV.glob(pattern)]


def forget_half_installed() -> None:
    """pip takes a package for installed once its metadata exists, but writes INSTALLER last."""
    for metadata in installed_packages():
        if not (metadata / "INSTALLER").exists():
            shutil.rmtree(metadata)


def installed_torch() -> str:
    """Its version, with the build if it names one: "2.10.0+cpu"."""
    found = [path.name for path in installed_packages() if path.name.startswith("torch-")]
    return found[0].removeprefix("torch-").removesuffix(".dist-info") if found else ""


def keeping_torch() -> list[str]:
    """Left to itself, pip would replace it with the one that the newest torchvision asks for."""
    if not (version := installed_torch()):
        return []
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_TORCH:
        raise Stop(
            f"Torch Clinic needs torch {'.'.join(map(str, OLDEST_TORCH))} or later and {VENV} has "
            f"{version}, so upgrade it with the install selector on pytorch.org."
        )
    return [f"torch=={version}"]


def install(*, for_tests: bool) -> None:
    """Do nothing if this very pyproject.toml has been installed from this very folder."""
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [INSTALLED, VENV / "torchclinic-tests"][: 1 + for_tests]
    if PYTHON.exists() and stamps[-1].exists() and stamps[-1].read_bytes() == wanted.encode():
        return
    make_environment()
    if UNFINISHED.exists():
        say("Resuming the install that did not finish.")
        forget_half_installed()
    options = keeping_torch()
    UNFINISHED.touch()
    if options and INSTALLED.exists():
        say(f"Installing {'the tools for the tests' if for_tests else 'what is new'}.")
        options.append("--quiet")  # or pip would list every package that is there already
    else:
        say("Installing Torch Clinic. PyTorch is large, so the first time takes several minutes.")
    # An old pip shows no progress while it unpacks, and cannot resume a download.
    python("-m", "pip", "install", "--quiet", "--retries", "1", "pip>=25.2", quiet=True)
    if not python("-m", "pip", "install", *options, "--editable", ".[test]" if for_tests else "."):
        raise Stop(
            "The install did not finish, usually because a download failed; pip's reason is above. "
            "Check your connection and free disk space, then run this command again to resume."
        )
    if not python("-c", "import torch, jupyterlab, torchclinic"):
        raise Stop(
            "The packages are installed but do not import; the reason is above. "
            f"Delete {VENV} and run this command again."
        )
    if not python("-c", "import torchvision", quiet=True):
        say(
            "torchvision does not fit your build of torch, and the chapters on pictures need it. "
            "Uninstall it, and take it from the same selector on pytorch.org as torch."
        )
    for stamp in stamps:
        stamp.write_bytes(wanted.encode())
    UNFINISHED.unlink(missing_ok=True)


def changed_tests() -> list[str] | None:
    """Arguments for pytest, or None if no test can be affected."""
    import changes

    try:
        selection = changes.affected(changes.read_checkout(ROOT), changes.changed_files(ROOT))
    except changes.InDoubt as doubt:
        say(f"Running every test, because {doubt}.")
        return []
    return changes.pytest_arguments(selection) or None


def test(options: list[str]) -> int:
    steps = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]]
    chosen = changed_tests() if "--changed" in options else []
    if chosen is None:
        say("No test depends on what has changed.")
    else:
        workers = ["-n", str(min(4, os.cpu_count() or 1)), "--dist", "worksteal"]
        steps.append(["pytest", *workers, *chosen, *(o for o in options if o != "--changed")])
    for step in steps:
        say(f"$ {' '.join(step)}")
        status = subprocess.call([PYTHON, "-m", *step], cwd=ROOT)
        if status and not (chosen and status == NOTHING_COLLECTED):  # only slow tests, say
            return status
    return 0


def main(arguments: list[str], usage: str = "") -> int:
    if arguments and arguments[-1] in HELP_FLAGS and arguments[:-1] in ([], ["test"], ["gpu"]):
        print(usage, flush=True)
        if arguments[:-1] or not INSTALLED.exists():  # nobody should wait for PyTorch to read this
            return 0
    try:
        install(for_tests=arguments[:1] in (["test"], ["gpu"]))
        if arguments[:1] == ["test"]:
            return test(arguments[1:])
    except Stop as stop:
        say(str(stop))
        return 2
    except KeyboardInterrupt:
        say("Interrupted. Run the same command to carry on.")
        return 130
    if not arguments or arguments[0].startswith("-") and arguments[0] not in TOP_LEVEL_FLAGS:
        arguments = ["lab", *arguments]
    command = [str(PYTHON), "-P", "-m", "torchclinic", *arguments]
    if arguments[0] == "gpu":
        command = [str(PYTHON), str(ROOT / "scripts" / "gpu_report.py"), *arguments[1:]]
    # So that `!pip` and `!torchclinic` in a notebook mean this environment's.
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    if os.name == "posix":
        os.execv(PYTHON, command)
    try:
        return subprocess.call(command)
    except KeyboardInterrupt:
        return 130
