"""What is wrong with a machine, or only looks wrong, and the remedy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from torchclinic.settings import OLDEST_TORCH
from torchclinic.triage.explaining import matches
from torchclinic.triage.machine import Gpu, Machine

_SELECTOR = "the selector at https://pytorch.org/get-started/locally/"
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}  # by CUDA's major version, from NVIDIA's notes
_LITTLE_SHARED_MEMORY = 512  # MiB
_JETSON = {(5, 3), (6, 2), (7, 2), (8, 7)}  # these need kernels of their own before CUDA 13.2


@dataclass(frozen=True)
class Finding:
    id: str
    what: str
    remedy: str = ""  # a finding without one is a note


def findings(machine: Machine) -> list[Finding]:
    """Problems first."""
    parts = [_import] if machine.torch.import_error else [_packages, _gpu, _toolkit]
    found = [each for part in (*parts, _environments, _system) for each in part(machine)]
    return sorted(found, key=lambda finding: not finding.remedy)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version.partition("+")[0])[:3])


def _advice(error: str, otherwise: str) -> str:
    known = matches(f"torch {error}")
    return f"{known[0].cause} {known[0].fix}" if known else otherwise


def _import(machine: Machine) -> Iterator[Finding]:
    error = machine.torch.import_error
    if "torch" not in machine.packages:
        remedy = f"Install it with this Python's `-m pip`, and the command from {_SELECTOR}"
        if _numbers(machine.packages.get("pip", "99")) < (23,):
            remedy = f"Upgrade pip, which may be too old for torch's dependencies. {remedy}"
        yield Finding("no-torch", "torch is not installed in this environment.", remedy)
    else:
        remedy = _advice(error, f"Reinstall it in a new environment, with {_SELECTOR}")
        yield Finding("import-fails", f"torch is installed and does not import. {error}", remedy)


def _packages(machine: Machine) -> Iterator[Finding]:
    torch, vision = machine.torch, machine.packages.get("torchvision", "")
    if _numbers(torch.version) < OLDEST_TORCH:
        oldest = ".".join(map(str, OLDEST_TORCH))
        what = f"The course needs torch {oldest} or later, and this is {torch.version}."
        yield Finding("old-torch", what, f"Upgrade with {_SELECTOR}")
    needs = machine.torchvision_needs
    builds = {version.partition("+")[2] for version in (vision, torch.version)}
    reason = torch.torchvision_error
    if needs and _numbers(needs) != _numbers(torch.version):
        reason = f"It was built for torch {needs}."
    elif len(builds) == 2 and all(re.fullmatch(r"cpu|xpu|(cu|rocm)[\d.]+", b) for b in builds):
        reason = "They are different builds."
    if reason:
        what = f"torchvision {vision} does not fit torch {torch.version}. {reason}"
        remedy = f"Uninstall both, and install them in one command from {_SELECTOR}"
        yield Finding("torchvision-mismatch", what, remedy)
    if torch.numpy_error:
        what = f"torch cannot use NumPy. {torch.numpy_error}"
        yield Finding("numpy-mismatch", what, "Install NumPy; if it is there, upgrade torch.")
    if machine.is_pip_in_conda:
        what = "pip installed torch in this conda environment, so only pip can update or remove it."
        yield Finding("pip-in-conda", what)


def _gpu(machine: Machine) -> Iterator[Finding]:
    found = list(_nvidia(machine))
    yield from found
    torch = machine.torch
    if torch.device_error and not found:
        remedy = _advice(torch.device_error, "Restart the machine, and then reinstall the driver.")
        yield Finding("device-fails", f"The GPU failed a small test. {torch.device_error}", remedy)
    elif not torch.devices and not found:
        if machine.system == "Darwin" and machine.processor == "arm64":
            remedy = "Update macOS, and use the standard build of torch."
            yield Finding("no-mps", "torch cannot use this Mac's GPU.", remedy)
        elif torch.hip or torch.xpu:
            what = f"This is a build for {'AMD' if torch.hip else 'Intel'} GPUs, and it finds none."
            remedy = "Install the maker's driver, and check that it supports your card."
            yield Finding("no-device", what, remedy)
        else:
            what = "No NVIDIA GPU was found, so torch uses the CPU. The whole course runs there."
            yield Finding("cpu-only", f"{what} An AMD or Intel GPU needs a build of its own.")


def _nvidia(machine: Machine) -> Iterator[Finding]:
    torch, has_card = machine.torch, machine.has_nvidia_card or machine.gpus
    if torch.devices and not torch.cuda:
        return
    if has_card and not torch.cuda:
        what = "There is an NVIDIA GPU, and this build of torch has no CUDA."
        yield Finding("cpu-build", what, f"Uninstall it, and take a CUDA build from {_SELECTOR}")
    if (has_card or machine.driver_error) and not machine.gpus and not torch.devices:
        what = (
            f"NVIDIA's driver does not answer. {machine.driver_error or 'No nvidia-smi is here.'}"
        )
        remedy = (
            "Restart, and then reinstall the driver until `nvidia-smi` works. A container needs "
            "`--gpus all`. Neither torch nor a CUDA toolkit is at fault."
        )
        yield Finding("no-driver", what, remedy)
    if not torch.cuda or not machine.gpus:
        return
    found = [finding for gpu in dict.fromkeys(machine.gpus) for finding in _kernels(machine, gpu)]
    yield from found
    if torch.devices:
        return
    oldest = _OLDEST_DRIVER.get(_numbers(torch.cuda)[0], 0)
    if _numbers(machine.driver)[0] < oldest:
        what = f"CUDA {torch.cuda} needs driver {oldest} or later, and this is {machine.driver}."
        remedy = f"Update the driver, or take a build for an older CUDA from {_SELECTOR}"
        yield Finding("old-driver", what, remedy)
    elif (shown := machine.variables.get("CUDA_VISIBLE_DEVICES")) is not None:
        what = f"CUDA_VISIBLE_DEVICES is {shown!r}, and torch sees no GPU."
        yield Finding("gpu-hidden", what, "Unset it, or name a GPU that exists, counting from 0.")
    elif not found:
        remedy = "Restart the machine, and try without LD_LIBRARY_PATH."
        yield Finding("cuda-unavailable", "The driver sees a GPU and torch does not.", remedy)


def _kernels(machine: Machine, gpu: Gpu) -> Iterator[Finding]:
    """A kernel runs on later GPUs of its own major version. PTX runs on all later ones."""
    torch, has = machine.torch, _numbers(gpu.capability)
    code = [
        (kind, (int(major), int(minor)))
        for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", str(torch.architectures))
    ]
    if not code or not has:
        return
    is_apart = has in _JETSON and _numbers(torch.cuda) < (13, 2)
    if any(
        made == has or made < has and (kind == "compute" or made[0] == has[0] and not is_apart)
        for kind, made in code
    ):
        if has < (7, 5) and "SM < 7.5" in torch.device_error:
            what = f"The installed cuDNN has dropped the {gpu.name}."
            remedy = (
                "Use a build with cuDNN before 9.11, or `torch.backends.cudnn.enabled = False`."
            )
            yield Finding("cudnn-too-new", what, remedy)
        return
    what = f"This build has no kernels for the {gpu.name}, of compute capability {gpu.capability}."
    if has < min(made for _, made in code):
        remedy = f"Take a build for an older CUDA, such as 12.6, from {_SELECTOR}"
        yield Finding("gpu-too-old", f"{what} The GPU is too old for it.", remedy)
    elif has > max(made for _, made in code) and not is_apart:
        remedy = f"Take the newest release for the newest CUDA from {_SELECTOR}"
        yield Finding("gpu-too-new", f"{what} The GPU is too new for it.", remedy)
    else:
        remedy = "Use the board maker's build, or compile torch with TORCH_CUDA_ARCH_LIST set."
        yield Finding("gpu-not-covered", what, remedy)


def _toolkit(machine: Machine) -> Iterator[Finding]:
    cuda, toolkit = machine.torch.cuda, machine.toolkit
    if not cuda or not (toolkit or machine.gpus):
        return
    here = f"The CUDA toolkit here ({toolkit})" if toolkit else "That there is no CUDA toolkit"
    what = f"{here} does not matter: torch brings its own CUDA {cuda}, and needs only the driver."
    if _numbers(toolkit)[:1] != _numbers(cuda)[:1]:
        what += f" Compiling an extension, or this release, needs a toolkit {_numbers(cuda)[0]}.x."
    yield Finding("toolkit", what)


def _environments(machine: Machine) -> Iterator[Finding]:
    if other := machine.kernel_environment:
        what = f"Jupyter's Python kernel runs in another environment, {other}."
        remedy = (
            "Run `python -m ipykernel install --user --name clinic` here, and pick that kernel."
        )
        yield Finding("kernel-elsewhere", what, remedy)
    if other := machine.pip_environment:
        what = (
            f"`pip` installs into {other}, and this Python or kernel is in {machine.environment}."
        )
        remedy = "Activate this environment, or use `%pip` in a notebook."
        yield Finding("pip-elsewhere", what, remedy)


def _system(machine: Machine) -> Iterator[Finding]:
    if machine.shared_memory is not None and machine.shared_memory < _LITTLE_SHARED_MEMORY:
        what = (
            f"/dev/shm has {machine.shared_memory} MiB, which DataLoader workers and NCCL can fill."
        )
        remedy = "Start the container with `--shm-size=8g`, or use `num_workers=0`."
        yield Finding("little-shared-memory", what, remedy)
    if not machine.compiler:
        what = (
            "There is no C++ compiler, which `torch.compile` needs by default on a CPU. "
            "The course skips its demonstrations that need one."
        )
        yield Finding("no-compiler", what)
    if machine.variables.get("CUDA_LAUNCH_BLOCKING") == "1":
        what = "CUDA_LAUNCH_BLOCKING makes Python wait for every kernel."
        yield Finding("launch-blocking", what, "Unset it when you are not hunting a bug.")
