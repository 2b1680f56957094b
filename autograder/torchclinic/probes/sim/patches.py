"""The places in torch that assume a backend written in C++, made to work or to fail clearly."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from torchclinic.probes.sim import device_module, transfers
from torchclinic.probes.sim.guard import guarded_backward
from torchclinic.probes.sim.machine import machine
from torchclinic.probes.sim.memory import NAME, is_sim


def apply() -> None:
    for module in (torch.autograd, torch.autograd.graph):
        module._engine_run_backward = guarded_backward(module._engine_run_backward)  # type: ignore[attr-defined]
    for name in device_module.SHARED:
        setattr(torch.accelerator, name, getattr(device_module, name))
    torch.Tensor.pin_memory = transfers.pin_memory  # type: ignore[assignment]
    torch.Tensor.is_pinned = transfers.is_pinned  # type: ignore[assignment]
    _patch_storages()
    vars(torch).update(
        Generator=_stand_in(torch.Generator, _generator, lambda: False),
        Event=_stand_in(torch.Event, device_module.Event, lambda: machine.is_offered),
    )
    # Says that a padding mask is not suitable for nested tensors, which the device does not have.
    aligned: Any = torch._nested_tensor_from_mask_left_aligned
    torch._nested_tensor_from_mask_left_aligned = lambda t, mask: (
        not is_sim(t.device) and aligned(t, mask)
    )
    torch.serialization.register_package(5, _tag, _restore)
    inductor: Any = torch._TorchCompileInductorWrapper
    inductor.__call__ = _refusing_inputs(inductor.__call__)
    parallel = torch.nn.parallel.DistributedDataParallel
    parallel.__init__ = _refusing_modules(parallel.__init__)  # type: ignore[method-assign]


def _patch_storages() -> None:
    """torch has no allocator for the device, and would call a null pointer."""
    storage: Any = torch.UntypedStorage
    make, new = storage.__new__, storage.new

    def make_storage(cls: type, *args: Any, **kwargs: Any) -> Any:
        if not is_sim(kwargs.get("device")):
            return make(cls, *args, **kwargs)
        if args and not isinstance(args[0], int):
            return torch.tensor(args[0], dtype=torch.uint8, device=NAME).untyped_storage()
        return transfers.new_storage(*args or [0])

    storage.__new__ = staticmethod(make_storage)
    storage.new = lambda self: transfers.new_storage(0) if is_sim(self.device) else new(self)


def _generator() -> torch.Generator:
    """A CPU generator that calls the device its own."""
    own: Any = type("Generator", (torch._C.Generator,), {"device": torch.device(NAME, 0)})()
    machine.generators[own._cdata] = own
    return own


def _stand_in(real: type, make: Callable[..., Any], is_default: Callable[[], bool]) -> type:
    """A class that passes for `real`, but calls `make` when it is asked for on the device."""

    class Either(type(real)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not stand_in:  # a subclass
                return super().__call__(*args, **kwargs)
            device = args[0] if args else kwargs.get("device")
            if is_sim(device) or (device is None and is_default()):
                return make(**{name: value for name, value in kwargs.items() if name != "device"})
            return real(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, real) if cls is stand_in else super().__subclasscheck__(kind)

    stand_in = Either(real.__name__, (real,), {"__module__": "torch"})
    return stand_in


def _tag(storage: Any) -> str | None:
    return f"{NAME}:0" if is_sim(storage.device) else None


def _restore(storage: Any, location: str) -> Any:
    return transfers.new_storage(storage.nbytes()).copy_(storage) if is_sim(location) else None


def _refusing_inputs(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_graph)
    def checked(self: Any, graph: Any, inputs: list[Any], **kwargs: Any) -> Any:
        if any(is_sim(getattr(value, "device", None)) for value in inputs):
            raise NotImplementedError(
                "Inductor cannot generate code for the simulated device. "
                'Use torch.compile(..., backend="aot_eager"), or the CPU.'
            )
        return compile_graph(self, graph, inputs, **kwargs)

    return checked


def _refusing_modules(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def checked(self: Any, module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
        if any(is_sim(parameter.device) for parameter in module.parameters()):
            raise NotImplementedError(
                "DistributedDataParallel does not run on the simulated device. Use the CPU."
            )
        init(self, module, *args, **kwargs)

    return checked
