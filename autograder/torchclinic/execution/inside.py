"""The kernel's own side: from a fresh or forked process to a running IPython kernel."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from torchclinic import packs
from torchclinic.execution.rules import MAX_OUTPUT

REQUEST = "request.json"
CONNECTION = "kernel.json"
OUTPUTS = ("stream", "display_data", "execute_result")
_KERNEL = """ipykernel.kernelapp ipykernel.debugger IPython.core.completerlib IPython.core.magics
IPython.core.guarded_eval IPython.extensions.storemagic pygments.styles.default
pygments.lexers.python stack_data torchclinic.execution.guard torchclinic.execution.leftovers"""


def preload(modules: Iterable[str]) -> None:
    for name in modules:
        # A cell that needs a broken module will say so itself.
        with suppress(Exception), redirect_stdout(sys.stderr):
            import_module(name)


def import_the_kernel() -> None:
    preload(_KERNEL.split())


def serve(control: Path, request: dict[str, Any]) -> None:
    from ipykernel.kernelapp import IPKernelApp

    from torchclinic.execution import guard, leftovers

    _become_new(request)
    preload(request["preload"])
    if request["is_graded"]:  # here, since only a confined process may run a pack's code
        preload(p.module_of(f) for p in packs.active()[1:] for f in p.case_files().values())
    app = IPKernelApp.instance()
    options = ["--HistoryManager.enabled=False", "--IPCompleter.use_jedi=False"]
    app.initialize(["-f", str(control / CONNECTION), *options])
    _cap_output(app.session)
    # As in Jupyter, modules beside the notebook come after Python's and before installed ones.
    installed = (at for at, path in enumerate(sys.path) if path.endswith("-packages"))
    sys.path.insert(next(installed, 0), "")
    if request["is_anonymous"]:
        _hide_ourselves()  # first, or the guard would import `check`, and torch with it
    if request["is_graded"]:
        leftovers.forgive(app.shell)
        guard.install(app.kernel)
    sys.argv = ["ipykernel_launcher.py", "-f", str(control / CONNECTION)]
    app.start()


def _become_new(request: dict[str, Any]) -> None:
    """Undo what a fork has inherited from the imports of its parent."""
    os.environ.update(request["env"])
    os.chdir(Path(request["folder"], "work"))
    tempfile.tempdir = None
    if processes := sys.modules.get("multiprocessing.process"):
        vars(processes)["ORIGINAL_DIR"] = os.getcwd()
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _hide_ourselves() -> None:
    for name in [name for name in os.environ if name.startswith("TORCHCLINIC_")]:
        del os.environ[name]
    for name in [name for name in sys.modules if name.partition(".")[0] == "torchclinic"]:
        del sys.modules[name]


def _cap_output(session: Any) -> None:
    """Send little more than the grader keeps. A flood would crowd out the messages that count."""
    send, sent = session.send, 0

    def capped(stream: Any, message: Any, content: Any = None, *args: Any, **options: Any) -> Any:
        nonlocal sent
        whole = isinstance(message, dict)
        kind = message["header"]["msg_type"] if whole else message
        body = message["content"] if whole else content
        if kind == "execute_input":
            sent = 0
        elif kind in OUTPUTS and "torchclinic" not in (body.get("metadata") or {}):
            if sent > MAX_OUTPUT and kind != "execute_result":  # that may be a partial score
                return None
            sent += size_of(body)
            if kind == "stream":
                body["text"] = body["text"][: MAX_OUTPUT + 1]
            elif size_of(body) > MAX_OUTPUT:
                body["data"] = {"text/plain": str(body["data"].get("text/plain"))[:MAX_OUTPUT]}
        elif kind in ("error", "execute_reply") and "evalue" in body:
            body["evalue"] = str(body["evalue"])[:10_000]
            body["traceback"] = [str(line)[:10_000] for line in (body["traceback"] or [])[-20:]]
        return send(stream, message, content, *args, **options)

    session.send = capped


def size_of(content: dict[str, Any]) -> int:
    """An output costs something however short it is, so that their number is capped too."""
    return 500 + len(content.get("text", "")) + len(str(content.get("data", "")))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), json.loads(Path(sys.argv[1], REQUEST).read_bytes()))
