"""What Dynamo captures in a block: its graphs, breaks and recompiles, and the line behind each.

Capture is real. Only the backend is replaced, whichever one was asked for, so no C++ compiler is
needed. Dynamo has no public hooks for most of this, so this package holds the private names.
"""

from torch._dynamo.exc import TorchDynamoException as TracingError
from torch._subclasses import FakeTensorMode

from torchclinic.probes.graphs.capture import BreakOrRecompile, Capture, operations
from torchclinic.probes.graphs.messages import place_in
from torchclinic.probes.graphs.watching import watch

__all__ = [
    "BreakOrRecompile",
    "Capture",
    "FakeTensorMode",
    "TracingError",
    "operations",
    "place_in",
    "watch",
]
