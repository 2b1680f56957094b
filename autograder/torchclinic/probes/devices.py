"""Which device notebooks and checks run on."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from torchclinic.errors import ClinicError
from torchclinic.probes import sim
from torchclinic.settings import DEVICE_VARIABLE, DEVICES

_GPUS = "cuda", "mps", "xpu"


def requested_device() -> str:
    name = os.environ.get(DEVICE_VARIABLE, "").strip().lower() or "auto"
    if name not in DEVICES:
        raise ClinicError(f"{DEVICE_VARIABLE} is {name!r}. It must be one of {', '.join(DEVICES)}.")
    return name


def get_device() -> torch.device:
    """The device that `--device` or TORCHCLINIC_DEVICE names.

    By default that is this machine's accelerator if it has one that works, otherwise the CPU.
    """
    name = requested_device()
    if name == "sim":
        return sim.device()
    if name == "auto":
        return real_accelerator() or torch.device("cpu")
    expect_present(name)
    return torch.device(name)


def real_accelerator() -> torch.device | None:
    """None also once the simulated device has taken the place of torch's accelerator."""
    if sim.is_registered():
        return None
    return torch.accelerator.current_accelerator(check_available=True)


@contextmanager
def notebook_on(device: torch.device) -> Iterator[None]:
    """Point the notebook's names for a GPU, such as `device`, at this device for a while.

    An answer that uses one is then judged as it would be on a machine with only that device.
    """
    names = vars(sys.modules["__main__"])
    gpus = {
        name: value
        for name, value in names.items()
        if type(value) is torch.device and value.type in _GPUS
    }
    names.update(dict.fromkeys(gpus, device))
    try:
        yield
    finally:
        names.update(gpus)


def expect_present(name: str) -> None:
    if name in _GPUS and not getattr(torch, name).is_available():
        raise ClinicError(
            f"There is no {name} device: {_why_absent(name)} "
            "Choose the device `cpu`, or `sim` for a simulated accelerator."
        )


def _why_absent(name: str) -> str:
    if name == "mps" and sys.platform != "darwin":
        return f"it is Apple's GPU, and this system is {platform.system()}."
    built = {
        "cuda": torch.backends.cuda.is_built,
        "mps": torch.backends.mps.is_built,
        "xpu": torch.xpu._is_compiled,
    }
    if not built[name]():
        return f"torch {torch.__version__} was built without it; pytorch.org has other builds."
    if name == "mps":
        return "this Mac or its macOS is too old for this torch."
    if name == "xpu":
        return "torch found no Intel GPU with a working driver."
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides every GPU."
    if torch.version.cuda and not shutil.which("nvidia-smi"):
        return "torch is built for CUDA, but this machine has no NVIDIA driver (no nvidia-smi)."
    return (
        "torch is built for it, but the driver reports no usable GPU or is too old for this build."
    )
