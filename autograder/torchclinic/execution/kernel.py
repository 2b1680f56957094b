"""One Python kernel: start it, run code within limits, and end it with all its children."""

import json
import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import psutil
import zmq
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session
from nbformat import NotebookNode, from_dict

from torchclinic.errors import ClinicError
from torchclinic.execution import inside
from torchclinic.execution.clocks import Stopwatch
from torchclinic.execution.guard import ROLE
from torchclinic.execution.launching import Launcher, uses_gpu
from torchclinic.execution.rules import MAX_OUTPUT, Role, Rules
from torchclinic.execution.watchdog import Watchdog

START_TIMEOUT = 180
_GRACE = 2  # seconds for an interrupted cell to end
_MAX_MESSAGE = 64 * 2**20
_FIELDS = {
    "stream": ("name", "text"),
    "display_data": ("data", "metadata"),
    "execute_result": ("data", "metadata", "execution_count"),
}


@dataclass
class Outcome:
    """What running one cell came to. The status is the kernel's reply, never the outputs."""

    status: Literal["ok", "error", "timeout", "crashed"] = "crashed"
    outputs: list[NotebookNode] = field(default_factory=list)
    error: str = ""  # what was raised, or the limit for which the kernel was ended
    count: int | None = None
    verdicts: list[Any] = field(default_factory=list)  # what `check` attached to its displays
    value: str = ""  # the start of the text of its first result
    shown_error: str = ""  # a magic such as %%capture shows an error, and then ends well
    timeout: float = 0  # the seconds that it was given
    size: int = 0
    room: int = MAX_OUTPUT

    @property
    def is_cut(self) -> bool:
        return self.size > self.room

    @property
    def is_fatal(self) -> bool:
        return self.status in ("timeout", "crashed")

    def collect(self, kind: str, content: dict[str, Any]) -> None:
        if "torchclinic" in content.get("metadata", {}):
            self.verdicts = [*self.verdicts[-20:], content["metadata"]["torchclinic"]]
        if kind == "execute_result" and not self.value:
            self.value = str(content["data"].get("text/plain", ""))[:100]
        left = self.room - self.size
        self.size += inside.size_of(content)
        if left <= 0 or (self.is_cut and kind != "stream"):
            return
        output = from_dict({"output_type": kind, **{name: content[name] for name in _FIELDS[kind]}})
        if kind == "stream":
            output.text = output.text[:left]
            if self.outputs and self.outputs[-1].get("name") == output.name:
                output.text = self.outputs.pop().text + output.text
        self.outputs.append(output)


class Kernel:
    def __init__(self, launcher: Launcher, folder: Path, rules: Rules, clock: Stopwatch) -> None:
        """Code runs in the subfolder `work` of `folder`, which an earlier kernel may have had."""
        self._launcher, self._session = launcher, Session(key=secrets.token_hex().encode())
        self._clock, self.is_usable = clock, True
        # New each time: what is written here must not meet a link that a kernel has left.
        control = Path(tempfile.mkdtemp(dir=folder.parent))
        self._log = control.with_suffix(".log")
        self._log.touch()
        addresses = self._write_request(control, folder, rules)
        self._process = launcher.start(control, rules.preload)
        self._watchdog = Watchdog(self._process, folder, rules.memory) if rules.memory else None
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._shell, self._iopub = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        self._control = context.socket(zmq.DEALER)
        self._sockets = [self._shell, self._iopub, self._control]
        try:
            self._iopub.subscribe(b"")
            for socket, address in zip(self._sockets, addresses, strict=True):
                socket.linger, socket.reconnect_ivl, socket.maxmsgsize = 0, 10, _MAX_MESSAGE
                socket.connect(address)
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise

    def _write_request(self, control: Path, folder: Path, rules: Rules) -> list[str]:
        env = {"IPYTHONDIR": str(control / "ipython"), **rules.env}
        if rules.is_graded:
            own = ["HOME", "TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "XDG_CACHE_HOME"]
            env |= dict.fromkeys(own, str(folder))
        request = {**vars(rules), "env": env, "folder": str(folder), "gpu": uses_gpu(rules)}
        (control / inside.REQUEST).write_text(json.dumps(request), encoding="utf-8")
        transport, ip, colon = "tcp", "127.0.0.1", ":"
        if os.name == "posix":
            transport, ip, colon = "ipc", str(control / "ipc"), "-"
        _, ports = write_connection_file(
            str(control / inside.CONNECTION), transport=transport, ip=ip, key=self._session.key
        )
        numbers = ports["shell_port"], ports["iopub_port"], ports["control_port"]
        return [f"{transport}://{ip}{colon}{number}" for number in numbers]

    def _wait_until_ready(self) -> None:
        """A subscription takes a moment, so ask until the kernel's status is heard."""
        deadline = self._clock.read() + START_TIMEOUT
        self._session.send(self._shell, "kernel_info_request", {})
        while self._is_alive() and self._clock.read() < deadline:
            if self._shell.poll(100):
                self._shell.recv_multipart()
                if self._iopub.poll(20):
                    return
                self._session.send(self._shell, "kernel_info_request", {})
        self._launcher.expect_open()
        said = self._log.read_text(encoding="utf-8", errors="replace")[-1000:]
        raise ClinicError(f"The Python kernel did not start.\n{said}".strip())

    def _is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def run(self, code: str, timeout: float, role: Role, room: int = MAX_OUTPUT) -> Outcome:
        """A cell that runs out of time is interrupted. See `is_usable` before the next."""
        content = {
            "code": code.encode("utf-8", "replace").decode(),  # half a surrogate cannot be sent
            "silent": False,
            "store_history": role != "aside",
            "allow_stdin": False,
            "stop_on_error": False,
        }
        sent = self._session.send(self._shell, "execute_request", content, metadata={ROLE: role})
        assert sent
        request, outcome = sent["header"]["msg_id"], Outcome(room=room, timeout=timeout)
        reply = self._reply(request, outcome, timeout)
        if reply is None:
            self.is_usable = outcome.status == "timeout" and self._interrupt(request)
        elif any(item.get("source") == "ask_exit" for item in reply.get("payload", [])):
            self.is_usable = False
        else:
            outcome.count = reply.get("execution_count")
            outcome.status = "ok" if reply.get("status") == "ok" else "error"
            outcome.error = _error_in(reply) if outcome.status == "error" else ""
        return outcome

    def _interrupt(self, request: str) -> bool:
        """Whether the cell gave way, and left the next ones their share of memory."""
        self._session.send(self._control, "interrupt_request", {})
        has_ended = self._reply(request, Outcome(room=0), _GRACE) is not None
        return has_ended and not (self._watchdog and self._watchdog.is_half_full())

    def _reply(self, request: str, outcome: Outcome, timeout: float) -> dict[str, Any] | None:
        """Collect a cell's outputs until it has ended. Without a reply, the outcome says why."""
        deadline, reply, is_idle = self._clock.read() + timeout, None, False
        while not (reply and is_idle) and self._clock.read() < deadline:
            if self._watchdog and (complaint := self._watchdog.complaint()):
                outcome.error = complaint
                return None
            ready = zmq.select(self._sockets, [], [], 0.1)[0]
            if not ready and not self._is_alive():
                self._launcher.expect_open()  # or else it is not the notebook's fault
                return None
            for socket in ready:
                with suppress(Exception):  # a malformed message is not worth a cell's result
                    frames = self._session.feed_identities(socket.recv_multipart())[1]
                    message = self._session.deserialize(frames)
                    if message["parent_header"]["msg_id"] != request:
                        continue
                    if message["msg_type"] in inside.OUTPUTS:
                        outcome.collect(message["msg_type"], message["content"])
                    elif message["msg_type"] == "error":
                        outcome.shown_error = _error_in(message["content"])
                    elif message["msg_type"] == "execute_reply":
                        reply, deadline = message["content"], self._clock.read() + 30
                    is_idle |= message["content"].get("execution_state") == "idle"
        if reply is None:
            outcome.status = "timeout"
        return reply

    def close(self) -> None:
        for socket in self._sockets:
            socket.close()
        self._launcher.end(self._process)


def _error_in(content: dict[str, Any]) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", f"{content.get('ename')}: {content.get('evalue')}")
