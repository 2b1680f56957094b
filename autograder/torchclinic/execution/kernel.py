"""One Python kernel: start it, run code within limits, and end it with all its children."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import zmq
from jupyter_client.blocking.client import BlockingKernelClient

from torchclinic.errors import ClinicError
from torchclinic.execution import inside
from torchclinic.execution.clocks import Stopwatch
from torchclinic.execution.guard import ROLE
from torchclinic.execution.launching import Launcher, uses_gpu
from torchclinic.execution.outcome import Outcome, Raised
from torchclinic.execution.rules import MAX_OUTPUT, Role, Rules
from torchclinic.execution.watchdog import Watchdog

START_TIMEOUT = 180
_GRACE = 2  # seconds for an interrupted cell to end
_MAX_MESSAGE = 64 * 2**20


class Kernel:
    def __init__(self, launcher: Launcher, folder: Path, rules: Rules, clock: Stopwatch) -> None:
        """Code runs in the subfolder `work` of `folder`, which an earlier kernel may have had."""
        self._launcher, self._clock, self.is_usable = launcher, clock, True
        # New each time: what is written here must not meet a link that a kernel has left.
        control = Path(tempfile.mkdtemp(dir=folder.parent))
        self._log = control.with_suffix(".log")
        self._log.touch()
        _write_request(control, folder, rules)
        self._client = _client_for(control)
        self._process = launcher.start(control, rules.preload)
        self._watchdog = Watchdog(self._process, folder, rules.memory) if rules.memory else None
        try:
            self._client.start_channels(stdin=False, hb=False)
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise

    def _wait_until_ready(self) -> None:
        """Ask until the kernel's status is heard, since a subscription takes a moment.

        The client's own `wait_for_ready` ends with 0.2 s of silence, which a class would feel.
        """
        deadline = self._clock.read() + START_TIMEOUT
        self._client.kernel_info()
        while self._is_alive() and self._clock.read() < deadline:
            if _receive(self._client.shell_channel, 0.1):
                if _receive(self._client.iopub_channel, 0.02):
                    return
                self._client.kernel_info()
        self._launcher.expect_open()
        said = self._log.read_text(encoding="utf-8", errors="replace")[-1000:]
        raise ClinicError(f"The Python kernel did not start.\n{said}".strip())

    def _is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def run(self, code: str, timeout: float, role: Role, room: int = MAX_OUTPUT) -> Outcome:
        """A cell that runs out of time is interrupted. See `is_usable` before the next."""
        self._client.session.metadata = {ROLE: role}
        request = self._client.execute(
            code.encode("utf-8", "replace").decode(),  # half a surrogate cannot be sent
            store_history=role != "aside",
            allow_stdin=False,
            stop_on_error=False,
        )
        outcome = Outcome(room=room, timeout=timeout)
        reply = self._reply(request, outcome, timeout)
        if reply is None:
            self.is_usable = outcome.status == "timeout" and self._interrupt(request)
        elif any(item.get("source") == "ask_exit" for item in reply.get("payload", [])):
            self.is_usable = False
        else:
            outcome.count = reply.get("execution_count")
            outcome.status = "ok" if reply.get("status") == "ok" else "error"
            outcome.error = Raised.from_message(reply) if outcome.status == "error" else None
        return outcome

    def _interrupt(self, request: str) -> bool:
        """Whether the cell gave way, and left the next ones their share of memory."""
        self._client.control_channel.send(self._client.session.msg("interrupt_request"))
        has_ended = self._reply(request, Outcome(room=0), _GRACE) is not None
        return has_ended and not (self._watchdog and self._watchdog.is_half_full())

    def _reply(self, request: str, outcome: Outcome, timeout: float) -> dict[str, Any] | None:
        """Collect a cell's outputs until it has ended. Without a reply, the outcome says why."""
        deadline, reply, is_idle = self._clock.read() + timeout, None, False
        while not (reply and is_idle) and self._clock.read() < deadline:
            if self._watchdog and (excess := self._watchdog.excess()):
                outcome.excess = excess
                return None
            messages = [
                *_receive(self._client.iopub_channel, 0 if is_idle else 0.1),
                *_receive(self._client.shell_channel, 0.1 if is_idle else 0),
                *_receive(self._client.control_channel, 0),
            ]
            if not messages and not self._is_alive():
                self._launcher.expect_open()  # or else it is not the notebook's fault
                return None
            for message in messages:
                with suppress(Exception):  # a malformed message is not worth a cell's result
                    if message["parent_header"]["msg_id"] != request:
                        continue
                    kind, content = message["msg_type"], message["content"]
                    if kind in inside.OUTPUTS:
                        outcome.collect(kind, content)
                    elif kind == "error":
                        outcome.shown_error = Raised.from_message(content)
                    elif kind == "execute_reply":
                        reply, deadline = content, self._clock.read() + 30
                    is_idle |= content.get("execution_state") == "idle"
        if reply is None:
            outcome.status = "timeout"
        return reply

    def close(self) -> None:
        self._client.context.destroy(linger=0)
        self._launcher.end(self._process)


def _write_request(control: Path, folder: Path, rules: Rules) -> None:
    env = {"IPYTHONDIR": str(control / "ipython"), **rules.env}
    if rules.is_graded:
        own = ["HOME", "TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "XDG_CACHE_HOME"]
        env |= dict.fromkeys(own, str(folder))
    request = {**vars(rules), "env": env, "folder": str(folder), "gpu": uses_gpu(rules)}
    (control / inside.REQUEST).write_text(json.dumps(request), encoding="utf-8")


def _client_for(control: Path) -> BlockingKernelClient:
    """It writes the connection file that the kernel will read."""
    context = zmq.Context()
    context.setsockopt(zmq.MAXMSGSIZE, _MAX_MESSAGE)
    context.setsockopt(zmq.RECONNECT_IVL, 10)  # milliseconds; it connects before the kernel listens
    client = BlockingKernelClient(context=context, connection_file=str(control / inside.CONNECTION))
    if os.name == "posix":  # a confined kernel has no network in common with us
        client.transport, client.ip = "ipc", str(control / "ipc")
    else:
        client.ip = "127.0.0.1"
    client.write_connection_file()
    return client


def _receive(channel: Any, seconds: float) -> list[dict[str, Any]]:
    """The next message, unless none comes in time or it cannot be read."""
    with suppress(Exception):
        return [channel.get_msg(timeout=seconds)]
    return []
