"""One run of a check: its seeded inputs, and the comparisons that every case needs."""

from typing import Any

import torch

from torchclinic.checking.evidence import Table, compare
from torchclinic.checking.mistake import Mistake


class Trial:
    """Inputs come from a generator of their own, on the CPU, and are then moved to `device`.

    So they are the same on every machine, whatever the answer does to torch's global generator.
    """

    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed = seed
        self.device = device
        self.requirements_met = 0  # of a build
        self.generator = torch.Generator().manual_seed(seed)
        # Accelerators add in another order, and may multiply float32 at lower precision.
        self.rtol, self.atol = (1e-4, 1e-5) if device.type == "cpu" else (2e-3, 2e-4)

    def randn(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self.generator).to(self.device)

    def uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        return (low + (high - low) * torch.rand(shape, generator=self.generator)).to(self.device)

    def randint(self, low: int, high: int, *shape: int) -> torch.Tensor:
        """Integers from `low` up to but not including `high`."""
        return torch.randint(low, high, shape, generator=self.generator).to(self.device)

    def randperm(self, n: int) -> torch.Tensor:
        return torch.randperm(n, generator=self.generator).to(self.device)

    def close(self, yours: Any, expected: Any, *, slack: float = 1) -> bool:
        """Whether two tensors or numbers have one shape and close values. Nothing broadcasts.

        Two integer tensors must be equal. `slack` multiplies the tolerance.
        """
        if not isinstance(yours, torch.Tensor | int | float):
            return False
        a, b = (torch.as_tensor(value).detach().cpu().to_dense() for value in (yours, expected))
        if a.shape != b.shape:
            return False
        if not any(value.is_floating_point() or value.is_complex() for value in (a, b)):
            return torch.equal(a.long(), b.long())
        rtol, atol = self.rtol * slack, self.atol * slack
        return torch.allclose(a.to(torch.cdouble), b.to(torch.cdouble), rtol, atol, equal_nan=True)

    def expect_tensor(self, yours: Any, what: str = "Your result") -> torch.Tensor:
        if not isinstance(yours, torch.Tensor):
            raise wrong_type(yours, "a tensor", what)
        return yours

    def expect_number(self, yours: Any, what: str = "Your result") -> float:
        """A Python or NumPy number, or a tensor that holds one."""
        if isinstance(yours, torch.Tensor) and yours.numel() == 1:
            return float(yours.detach())
        if isinstance(yours, torch.Tensor | str) or getattr(yours, "size", 1) != 1:
            raise wrong_type(yours, "a single number", what)
        try:
            return float(yours)
        except TypeError:
            raise wrong_type(yours, "a single number", what) from None

    def expect_numbers(self, yours: Any, wanted: str, each: str) -> list[float]:
        """`wanted` is as "a list of losses", and `each` as "A loss"."""
        if not isinstance(yours, list | tuple):
            raise wrong_type(yours, wanted)
        return [self.expect_number(number, each) for number in yours]

    def expect_tuple(self, yours: Any, *parts: str, what: str = "Your result") -> tuple[Any, ...]:
        if not isinstance(yours, tuple | list) or len(yours) != len(parts):
            raise wrong_type(yours, f"the {len(parts)} values `({', '.join(parts)})`", what)
        return tuple(yours)

    def expect_shape(self, yours: Any, shape: tuple[int, ...], what: str = "Your result") -> None:
        if self.expect_tensor(yours, what).shape != shape:
            table = Table({"expected": tuple(shape), "yours": yours.shape})
            ask = "Print the shape after each step. Where does it first depart from your plan?"
            raise Mistake("wrong-shape", f"{what} has the wrong shape.", table, ask=ask)

    def expect_dtype(self, yours: Any, dtype: torch.dtype, what: str = "Your result") -> None:
        if self.expect_tensor(yours, what).dtype != dtype:
            table = Table({"expected": dtype, "yours": yours.dtype})
            ask = "Print the dtype after each step. Which step decides it?"
            raise Mistake("wrong-dtype", f"{what} has the wrong dtype.", table, ask=ask)

    def expect_close(
        self,
        yours: Any,
        expected: torch.Tensor,
        what: str = "Your result",
        *,
        slack: float = 1,
        **inputs: torch.Tensor,
    ) -> None:
        """The last resort, after every diagnosis that the case knows: shape, then values."""
        self.expect_shape(yours, expected.shape, what)
        if not self.close(yours, expected, slack=slack):
            raise Mistake(
                "wrong-values",
                f"{what} has the wrong values, and not in a way that this check recognises.",
                compare(expected, yours, rtol=self.rtol * slack, atol=self.atol * slack, **inputs),
                ask="Work out one of the wrong entries by hand. At which step do you disagree?",
            )


def wrong_type(yours: Any, wanted: str, what: str = "Your result") -> Mistake:
    if yours is None:
        ask = "Does every path through your code end in a `return`?"
        return Mistake("wrong-type", f"{what} is `None`. It should be {wanted}.", ask=ask)
    kind = f"of type `{type(yours).__name__}`"
    if isinstance(yours, torch.Tensor):
        kind = f"a tensor of shape {tuple(yours.shape)}"
    elif isinstance(yours, tuple | list):
        kind = f"a {type(yours).__name__} of length {len(yours)}"
    ask = "What does the story say that your code returns?"
    return Mistake("wrong-type", f"{what} is {kind}. It should be {wanted}.", ask=ask)
