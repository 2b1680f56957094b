"""Starting and ending kernels' processes: from the fork server on Linux, and plainly elsewhere."""

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from torchclinic.errors import ClinicError
from torchclinic.execution import visible
from torchclinic.execution.rules import Rules
from torchclinic.settings import DEVICE_VARIABLE, KERNELS_VARIABLE

# The rest of the grader's environment may hold its owner's passwords.
_HANDED_ON = re.compile(
    r"PATH|LANG|LC_.*|TZ|USER|LOGNAME|SHELL|LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE|UTF8)|CC|CXX"
    r"|VIRTUAL_ENV|CONDA_PREFIX|(CUDA|HIP|ROCM|HSA|ZE|OMP|MKL|PYTORCH)_.*"
    r"|TORCHCLINIC_(?!PACKS).*"  # a pack's own folder holds its solutions
)
_MARK = "JPY_KERNEL_FOLDER"
_FORCED_CONFINEMENT = {"landlock": {"landlock": True}, "open": {}}


def uses_gpu(rules: Rules) -> bool:
    device = rules.env.get(DEVICE_VARIABLE) or os.environ.get(DEVICE_VARIABLE)
    return device not in ("cpu", "sim") and bool(visible.gpu_files())


class Launcher:
    """Starts a new Python for each kernel, with nothing confined. Any thread may use it."""

    def __init__(self, env: dict[str, str]) -> None:
        self.env = env
        is_short = os.name != "posix" or len(os.fsencode(tempfile.gettempdir())) < 40
        parent = None if is_short else "/tmp"  # a socket's path must be short
        self.scratch = Path(tempfile.mkdtemp(prefix="clinic-", dir=parent)).resolve()
        self._lock = threading.Lock()
        self._running: dict[psutil.Process, str] = {}
        self._is_closed = False

    @property
    def is_open(self) -> bool:
        return not self._is_closed

    def gaps(self) -> list[str]:
        """What a kernel can do here that it could not where the system confines it."""
        return ["read and change your files", "use the network"]

    def warning(self) -> str:
        if not (gaps := self.gaps()):
            return ""
        return f"This system cannot confine a notebook fully: its code can {' and '.join(gaps)}."

    def warm(self, modules: Sequence[str]) -> None:
        """Begin to import what kernels will need."""

    def start(self, control: Path, modules: Sequence[str]) -> psutil.Process:
        from jupyter_client.launcher import launch_kernel

        command = [sys.executable, "-P", "-m", f"{__package__}.inside", str(control)]
        env = {**os.environ, **self.env, _MARK: str(control)}
        with self._lock, control.with_suffix(".log").open("ab") as log:
            self.expect_open()
            # It tells the kernel to leave when this process does.
            child = launch_kernel(command, stdout=subprocess.DEVNULL, stderr=log.fileno(), env=env)
            threading.Thread(target=child.wait, daemon=True).start()
            self._running[process := psutil.Process(child.pid)] = str(control)
        return process

    def end(self, process: psutil.Process) -> None:
        """Kill a kernel's descendants too, even those whose parents have gone."""
        mark = self._running.pop(process, None)
        family = [process]
        with suppress(psutil.Error):
            family += process.children(recursive=True)
        for other in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_newer = other.create_time() >= process.create_time()
                if is_newer and mark and other.environ().get(_MARK) == mark:
                    family.append(other)
        for member in family:
            with suppress(psutil.Error):
                member.kill()

    def expect_open(self) -> None:
        if not self.is_open:
            raise ClinicError("Grading was stopped: the process that starts kernels has ended.")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in list(self._running):
            self.end(process)
        shutil.rmtree(self.scratch, ignore_errors=True)


class ForkingLauncher(Launcher):
    """Has the fork server start each kernel, with whatever confinement the system offers."""

    def __init__(
        self, env: dict[str, str], *, is_warm: bool, confinement: dict[str, bool] | None
    ) -> None:
        super().__init__(env)
        self._is_warm = is_warm
        handed_on = {name: text for name, text in os.environ.items() if _HANDED_ON.fullmatch(name)}
        user_base = os.path.expanduser("~/.local")  # kernels get another home
        self._server = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.fork_server",
                self.scratch,
                json.dumps(confinement),
            ],
            env={"PYTHONUSERBASE": user_base, **handed_on, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # it must outlive a killed grader, to clear up
        )
        self._confinement: dict[str, bool] | None = None

    @property
    def is_open(self) -> bool:
        return not self._is_closed and self._server.poll() is None

    def gaps(self) -> list[str]:
        with self._lock:
            confinement = self._greeting()
        closed = confinement["root"] or confinement["landlock"], confinement["network"]
        return [gap for gap, is_closed in zip(super().gaps(), closed, strict=True) if not is_closed]

    def warm(self, modules: Sequence[str]) -> None:
        with self._lock:
            self._send("", modules)

    def start(self, control: Path, modules: Sequence[str]) -> psutil.Process:
        with self._lock:
            self._greeting()
            self._send(str(control), modules)
            try:
                return psutil.Process(int(self._line()))
            except psutil.NoSuchProcess as error:
                said = control.with_suffix(".log").read_text("utf-8", "replace")[-1000:]
                raise ClinicError(f"The Python kernel did not start: {said}") from error

    def end(self, process: psutil.Process) -> None:
        with suppress(psutil.Error):
            process.terminate()
            try:
                process.wait(30)
            except psutil.TimeoutExpired:
                process.kill()

    def close(self) -> None:
        self._is_closed = True
        with self._lock, suppress(OSError):
            if self._server.poll() is None:
                self._server.communicate()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _greeting(self) -> dict[str, bool]:
        if self._confinement is None:
            self._confinement = json.loads(self._line())
        return self._confinement

    def _send(self, control: str, modules: Sequence[str]) -> None:
        self.expect_open()
        assert self._server.stdin
        with suppress(BrokenPipeError):  # reading the reply will say so
            line = json.dumps([control, modules if self._is_warm else []]) + "\n"
            self._server.stdin.write(line.encode())
            self._server.stdin.flush()

    def _line(self) -> bytes:
        assert self._server.stdout
        if not (line := self._server.stdout.readline()):
            self._is_closed = True
            self.expect_open()
        return line


_launchers: dict[str, Launcher] = {}
_launchers_lock = threading.Lock()


def launcher_for(rules: Rules) -> Launcher:
    """One that this process keeps, so that torch is imported once."""
    mode = os.environ.get(KERNELS_VARIABLE, "")
    if mode not in ("", "cold", "plain", *_FORCED_CONFINEMENT):
        raise ClinicError(f"{KERNELS_VARIABLE} is {mode!r}, not cold, landlock, open or plain.")
    is_forking = rules.is_graded and sys.platform == "linux" and mode != "plain"
    is_warm = mode != "cold" and not rules.is_cold and not uses_gpu(rules)
    env = {
        # torch's threads spin while they wait, which on a busy machine is many times slower.
        "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        **{name: text for name, text in rules.env.items() if name.endswith("_NUM_THREADS")},
    }
    if is_forking:
        env["OPENBLAS_NUM_THREADS"] = "1"
        # LLVM's OpenMP, which conda's torch has, aborts if it restarts in a new process namespace.
        env["KMP_INIT_AT_FORK"] = "FALSE"
        if not uses_gpu(rules):
            env["CUDA_VISIBLE_DEVICES"] = ""
    key = json.dumps([is_forking, is_warm, mode, env])
    with _launchers_lock:
        if key not in _launchers or not _launchers[key].is_open:
            _launchers[key] = (
                ForkingLauncher(env, is_warm=is_warm, confinement=_FORCED_CONFINEMENT.get(mode))
                if is_forking
                else Launcher(env)
            )
        return _launchers[key]


@atexit.register
def close_launchers() -> None:
    """End every kernel now. A notebook that was using one raises, and gives no result."""
    with _launchers_lock:
        while _launchers:
            _launchers.popitem()[1].close()
