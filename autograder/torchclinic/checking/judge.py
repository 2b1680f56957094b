"""Running one case's check on one answer."""

import io
import os
import re
import warnings
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace

import torch

from torchclinic.checking.case import Case
from torchclinic.checking.catalog import load_case
from torchclinic.checking.mistake import Mistake, on_error
from torchclinic.checking.syntax import Unreadable
from torchclinic.checking.trial import Trial
from torchclinic.errors import ClinicError
from torchclinic.probes import sim
from torchclinic.probes.child import call_in_child
from torchclinic.probes.devices import get_device, notebook_on, real_accelerator, requested_device
from torchclinic.probes.places import Place, place_of_error, source_of
from torchclinic.probes.state import clean_slate
from torchclinic.settings import SEED_VARIABLE

MAX_PRINTED = 2000
_DEVICE_ERRORS = "on the same device|device type tensor to numpy|device type for generator"
CPU = torch.device("cpu")
SIMULATED = "sim"  # torch takes this name only once the device is registered


@dataclass(frozen=True)
class Verdict:
    case_id: str
    case: Case
    mistake: Mistake | None = None
    error: str = ""  # what the learner's code raised
    place: Place | None = None
    printed: str = ""
    source: str = ""
    note: str = ""
    requirements_met: int = 0

    @property
    def passed(self) -> bool:
        return self.mistake is None


class _Head(io.StringIO):
    """Keeps the start of what is written to it."""

    def write(self, text: str) -> int:
        room = MAX_PRINTED - self.tell()
        if room > 0:
            super().write(text if len(text) < room else text[:room] + " …")
        return len(text)


def default_seed() -> int:
    text = os.environ.get(SEED_VARIABLE) or "0"
    if not text.isdecimal():
        raise ClinicError(f"{SEED_VARIABLE} must be a whole number, not {text!r}.")
    return int(text) % 2**63


def judge(case_id: str, answer: object, seed: int | None = None) -> Verdict:
    """Judge an answer. This shows nothing, stores nothing and leaves the process as it was."""
    return judge_case(case_id, load_case(case_id), answer, seed)


def judge_case(case_id: str, case: Case, answer: object, seed: int | None) -> Verdict:
    seed = default_seed() if seed is None else seed
    if case.runs_on not in ("cpu", "ranks", "sim") and requested_device() != "auto":
        with notebook_on(device := get_device()):
            return _judge_on(device, case_id, case, answer, seed)

    with notebook_on(CPU):
        if case.runs_on == "sim":
            if real_accelerator():  # registering the simulated device here would displace it
                return call_in_child(_judge_on, SIMULATED, case_id, case, answer, seed)
            return _judge_on(SIMULATED, case_id, case, answer, seed)
        verdict = _judge_on(CPU, case_id, case, answer, seed)
    if case.runs_on in ("cpu", "ranks") or (device := get_device()) == CPU:
        return verdict
    return _also_on(device, verdict, answer, seed)


def _also_on(device: torch.device, on_cpu: Verdict, answer: object, seed: int) -> Verdict:
    """A device that nobody asked for never costs marks.

    Nor does it get an answer that is known to be wrong: one bad index ruins CUDA for the process.
    """
    if on_cpu.mistake and on_cpu.mistake.code != "devices-mixed":
        return on_cpu
    try:
        there = _judge_on(device, on_cpu.case_id, on_cpu.case, answer, seed)
    except RuntimeError as error:
        said = str(error).partition("\n")[0]
        note = f"Your `{device.type}` device has stopped working ({said}). Restart the kernel."
        return replace(on_cpu, note=note)
    if on_cpu.mistake or there.mistake is None:
        return there
    reason = there.error or there.mistake.headline
    note = f"This is right on the CPU, but not on your `{device.type}` device: {reason}"
    return replace(on_cpu, note=note)


def _judge_on(
    where: torch.device | str, case_id: str, case: Case, answer: object, seed: int
) -> Verdict:
    printed = _Head()
    error: BaseException | None
    with ExitStack() as stack:
        if str(where).startswith(SIMULATED):
            stack.enter_context(sim.session(timeline=False))
        device = torch.empty(0, device=where).device  # with its index, as tensors report it
        stack.enter_context(clean_slate(seed, device))
        stack.enter_context(redirect_stdout(printed))
        stack.enter_context(redirect_stderr(printed))
        warnings.simplefilter("ignore")  # the cell above the check has shown them
        trial = Trial(seed, device)
        try:
            _expect_code(answer)
            with on_error(_DEVICE_ERRORS, _devices_mixed(device)):
                case.check(answer, trial)
            met = trial.requirements_met
            return Verdict(case_id, case, printed=printed.getvalue(), requirements_met=met)
        except Mistake as found:
            mistake, error = found, found.__cause__
        except (Exception, SystemExit) as raised:
            mistake, error = _unforeseen(raised), raised
    place = mistake.at or (place_of_error(error) if error else None)
    # Tracebacks would keep the check's tensors and data loaders alive as long as the verdict.
    mistake.__traceback__ = mistake.__cause__ = mistake.__context__ = None
    return Verdict(
        case_id,
        case,
        mistake,
        error=_describe(error),
        place=place,
        printed=printed.getvalue(),
        source=source_of(answer),
        requirements_met=trial.requirements_met,
    )


def _expect_code(answer: object) -> None:
    parts = answer if isinstance(answer, tuple) and answer else [answer]
    for error in (part.error for part in parts if isinstance(part, Unreadable)):
        raise Mistake(
            "syntax-error",
            f"Python cannot read your answer's cell: {error.msg}.",
            ask="Look at that line and the one above it. Mend the cell, and run it again.",
            at=Place("Your cell", "<cell>", error.lineno or 1, (error.text or "").strip()),
        )
    if not all(map(callable, parts)):
        raise Mistake(
            "not-code",
            f"The check needs your function or class, and was given a `{type(answer).__name__}`.",
            ask="Was the name called, or reused for something else? Run the answer cell again.",
        )


def _devices_mixed(device: torch.device) -> Mistake:
    if device == CPU:
        return Mistake(
            "devices-mixed",
            "This check's tensors are on the CPU, and your code moves something to another device.",
            ask="Can it take the device from its arguments, whichever kind that is?",
        )
    return Mistake(
        "devices-mixed",
        f"Your code mixes the CPU with `{device.type}`, the device that this check runs on.",
        ask="Which device is each thing on that line on? New tensors start on the CPU.",
    )


def _unforeseen(error: BaseException) -> Mistake:
    if re.search("no NVIDIA driver|not compiled with CUDA|No CUDA GPUs", str(error)):
        ask = "Can it take the device from its arguments, whichever kind that is?"
        return Mistake("names-cuda", "Your code asks for CUDA, and there is none here.", ask=ask)
    if place_of_error(error):
        ask = "What are the values and shapes on that line? What you print shows under the verdict."
        return Mistake("raised", "Your code raised an error.", ask=ask)
    return Mistake(
        "raised",
        "An error was raised when the check called your code or used what it gave back.",
        ask="Does your code take the arguments, and return the things, that the story describes?",
    )


def _describe(error: BaseException | None) -> str:
    if error is None:
        return ""
    # Some of torch's messages hold a terminal's codes for bold type.
    text = re.sub(r"\x1b\[[\d;]*m", "", f"{type(error).__name__}: {error}").strip()
    return text if len(text) <= 700 else text[:700] + " …"
