"""Telling torch about the device. The private entry points that this needs are all used here."""

import os
from functools import partial
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_tensor
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from torchclinic.errors import ClinicError
from torchclinic.probes.sim import composites, device_module, patches, transfers
from torchclinic.probes.sim.guard import make_guard
from torchclinic.probes.sim.machine import machine
from torchclinic.probes.sim.memory import NAME, is_sim
from torchclinic.probes.sim.operators import Operator

_libraries: list[torch.library.Library] = []  # kernels last only as long as their library
# torch builds these from other operators in a way that suits only its own devices.
_WHOLE = {"convolution", "_convolution", "convolution_backward", "_unique2", "native_group_norm"}
_DESCRIBE = {"set_", "is_set_to"}


def register() -> None:
    """This cannot be undone, and makes `sim` the process's `torch.accelerator`."""
    if machine.pid is not None:
        return
    taken = torch._C._get_privateuse1_backend_name()
    if taken != "privateuseone":
        raise ClinicError(f"The simulated device needs the backend slot that {taken!r} has taken.")
    _setup_privateuseone_for_python_backend(NAME, device_module, device_guard=make_guard())
    machine.pid = os.getpid()
    aten, everything = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _libraries.extend([aten, everything])
    _register_kernels(aten)
    everything.fallback(_any_other_operator, "PrivateUse1")
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    _register_composites(aten)
    patches.apply()
    for kind in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(kind, _reduce)


def _reduce(tensor: torch.Tensor) -> Any:
    """Another process gets a copy. The default would fail in a thread, and hang its reader."""
    return (_arrive, (tensor.detach().cpu(),)) if is_sim(tensor.device) else reduce_tensor(tensor)


def _arrive(host: torch.Tensor) -> torch.Tensor:
    register()
    machine.is_offered = True
    return host.to(torch.device(NAME, 0))


def _any_other_operator(op: Any, *args: Any, **kwargs: Any) -> Any:
    return Operator(op)(*args, **kwargs)


def _lazily(name: str) -> Any:
    """Looking up every operator at once would take a second."""
    kernel = None

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal kernel
        if kernel is None:
            packet, _, overload = name.partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            is_view = op.is_view or packet in _DESCRIBE
            kernel = partial(transfers.describe, op) if is_view else Operator(op)
        transfers.expect_the_one_device(kwargs.get("device"))
        return kernel(*args, **kwargs)

    return call


def _register_kernels(aten: torch.library.Library) -> None:
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    kernels: dict[str, Any] = {
        name.removeprefix("aten::"): None
        for name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU")
        if name.startswith("aten::") and not has_kernel(name, "CompositeImplicitAutograd")
    }
    kernels |= dict.fromkeys(_WHOLE)
    kernels |= {
        "copy_": transfers.copy_,
        "_to_copy": transfers.to_copy,
        "_efficientzerotensor": torch.zeros,  # the real one has no memory at all
        "resize_": transfers.resize_,
        "set_": transfers.set_empty,
    }
    for name, kernel in kernels.items():
        aten.impl(name, kernel or _lazily(name), "PrivateUse1")


def _register_composites(aten: torch.library.Library) -> None:
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        aten.impl("_thnn_fused_lstm_cell", composites.lstm_cell, key)
        aten.impl("_thnn_fused_gru_cell", composites.gru_cell, key)
        # So that Module.to keeps its Parameter objects, as it does between the CPU and CUDA.
        aten.impl("_has_compatible_shallow_copy_type", _can_share_an_object, key)
    for name in composites.LOWER_PRECISION + composites.FULL_PRECISION:
        packet = getattr(torch.ops.aten, name)
        for op in (getattr(packet, overload) for overload in packet.overloads()):
            if not op._schema.is_mutable and torch._C._dispatch_has_kernel(op.name()):
                kernel = partial(composites.autocast, op, name in composites.LOWER_PRECISION)
                aten.impl(op, kernel, "AutocastPrivateUse1")


def _can_share_an_object(old: torch.Tensor, new: torch.Tensor) -> bool:
    return old.layout == new.layout and not (old.is_meta or new.is_meta)
