"""A model of CUDA's caching allocator. It keeps the books and holds no memory itself."""

from collections import deque
from dataclasses import dataclass

import torch

ROUNDING = 512


@dataclass(eq=False)
class MemoryBlock:
    size: int
    segment: list[
        "MemoryBlock"
    ]  # its neighbours in one allocation from the driver, itself included


def format_bytes(count: float) -> str:
    for unit in ("GiB", "MiB", "KiB"):
        scale = 1024 ** ("KMG".index(unit[0]) + 1)
        if count >= scale:
            return f"{count / scale:.2f} {unit}"
    return f"{count:.0f} bytes"


class Allocator:
    """Freed blocks stay reserved, are split to fit, and merge only within their own segment."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.allocated = self.reserved = self.peak = self.peak_reserved = 0
        self._free: dict[MemoryBlock, None] = {}  # an ordered set
        # Finalizers run at any moment, so they only queue a block.
        self.returned: deque[MemoryBlock] = deque()

    def allocate(self, requested: int) -> MemoryBlock:
        self.settle()
        size = -(-requested // ROUNDING) * ROUNDING
        fitting = (block for block in self._free if block.size >= size)
        block = min(fitting, key=lambda block: block.size, default=None) or self._reserve(size)
        self._free.pop(block, None)
        if block.size > size:
            rest = MemoryBlock(block.size - size, block.segment)
            block.segment.insert(block.segment.index(block) + 1, rest)
            block.size, self._free[rest] = size, None
        self.allocated += size
        self.peak = max(self.peak, self.allocated)
        return block

    def _reserve(self, size: int) -> MemoryBlock:
        if self.reserved + size > self.capacity:
            self.empty_cache()
        if self.reserved + size > self.capacity:
            raise torch.OutOfMemoryError(
                f"CUDA out of memory. Tried to allocate {format_bytes(size)}. The simulated GPU "
                f"has a total capacity of {format_bytes(self.capacity)} of which "
                f"{format_bytes(self.capacity - self.reserved)} is free. Of the allocated memory "
                f"{format_bytes(self.allocated)} is allocated by PyTorch, and "
                f"{format_bytes(self.reserved - self.allocated)} is reserved by PyTorch but "
                "unallocated."
            )
        self.reserved += size
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        block = MemoryBlock(size, [])
        block.segment.append(block)
        return block

    def settle(self) -> None:
        """Take back the blocks of tensors that have died."""
        while self.returned:
            block = self.returned.popleft()
            self.allocated -= block.size
            at = block.segment.index(block)
            for neighbour in block.segment[max(at - 1, 0) : at + 2]:
                if neighbour in self._free:
                    block.size += neighbour.size
                    block.segment.remove(neighbour)
                    del self._free[neighbour]
            self._free[block] = None

    def empty_cache(self) -> None:
        self.settle()
        for block in [block for block in self._free if len(block.segment) == 1]:
            self.reserved -= block.size
            del self._free[block]
