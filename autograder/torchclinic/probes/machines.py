"""Making torch's availability tests answer as they would on another machine."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any
from unittest.mock import patch

import torch


def _forward(*args: Any, _to: Callable[..., Any], **kwargs: Any) -> Any:
    return _to(*args, **kwargs)


@contextmanager
def _redirected(function: Any, to: Callable[..., Any]) -> Iterator[None]:
    """Swap a function's body. Patching its name would miss `from torch.cuda import ...`."""
    inner = inspect.unwrap(function)
    clear_cache = getattr(function, "cache_clear", lambda: None)
    original = inner.__code__, inner.__kwdefaults__
    inner.__code__, inner.__kwdefaults__ = _forward.__code__, {"_to": to}
    clear_cache()
    try:
        yield
    finally:
        inner.__code__, inner.__kwdefaults__ = original
        clear_cache()


@dataclass(frozen=True)
class PretendComputer:
    name: str
    built_for: str | None
    works: bool

    @property
    def best(self) -> str:
        return self.built_for if self.built_for and self.works else "cpu"

    def _accelerator(self, check_available: bool = False) -> torch.device | None:
        if self.built_for is None or (check_available and not self.works):
            return None
        return torch.device(self.built_for)

    def _about_device(self, family: str, answer: Any, device: Any = None) -> Any:
        if not self.works or family not in (self.best, "accelerator"):
            raise RuntimeError(f"There is no working {family} device on {self.name}.")
        return answer

    def _replies(self) -> dict[str, Callable[..., Any]]:
        """What stands in for each function, by its name under `torch`."""
        facts: dict[str, Any] = {
            "accelerator.is_available": self.works,
            "accelerator.device_count": int(self.works),
            "backends.cuda.is_built": self.built_for == "cuda",
            "backends.mps.is_built": self.built_for == "mps",
            "backends.mps.is_available": self.best == "mps",
        }
        for family in ("cuda", "mps", "xpu"):
            facts[f"{family}.is_available"] = self.best == family
            facts[f"{family}.device_count"] = int(self.best == family)
        replies: dict[str, Callable[..., Any]] = {name: partial(facts.get, name) for name in facts}
        replies["accelerator.current_accelerator"] = self._accelerator
        replies["accelerator.current_device_index"] = partial(self._about_device, "accelerator", 0)
        for family in ("cuda", "xpu"):
            replies[f"{family}.current_device"] = partial(self._about_device, family, 0)
            replies[f"{family}.get_device_name"] = partial(self._about_device, family, "a GPU")
        return replies

    @contextmanager
    def pretend(self) -> Iterator[set[str]]:
        """Yield a set that collects the names of the functions asked, such as `cuda.is_available`.

        Only the answers change: no tensor can be put on hardware that is not there.
        """
        asked: set[str] = set()
        replies = self._replies()

        def reply(name: str, *args: Any, **kwargs: Any) -> Any:
            asked.add(name)
            return replies[name](*args, **kwargs)

        with ExitStack() as stack:
            for name in replies:
                stack.enter_context(_redirected(attrgetter(name)(torch), partial(reply, name)))
            cuda = "13.0" if self.built_for == "cuda" else None
            stack.enter_context(patch("torch.version.cuda", cuda))
            yield asked


MACHINES = (
    PretendComputer("a workstation with an NVIDIA GPU", "cuda", True),
    PretendComputer("a MacBook", "mps", True),
    PretendComputer("a laptop with an Intel GPU", "xpu", True),
    PretendComputer("a laptop with a CPU build", None, False),
    PretendComputer("a laptop with a CUDA build and no GPU", "cuda", False),
    PretendComputer("a Mac whose macOS is too old for mps", "mps", False),
)
