"""The settings that the command line hands to kernels, and their defaults."""

import os

DEVICE_VARIABLE = "TORCHCLINIC_DEVICE"
DEVICES = ("auto", "cpu", "cuda", "mps", "xpu", "sim")
SEED_VARIABLE = "TORCHCLINIC_SEED"
PACKS_VARIABLE = "TORCHCLINIC_PACKS"  # the folders of the packs in use, besides the course
KERNELS_VARIABLE = "TORCHCLINIC_KERNELS"  # "cold" or "plain" forces a slower kind of start

TIMEOUT = 60  # seconds for one cell
MEMORY = 6 * 2**30  # bytes for one notebook's processes together

OLDEST_TORCH = (2, 10)  # the simulated accelerator needs it


def is_grading() -> bool:
    """nbgrader sets this variable in the kernels that it starts, and so does our own grader."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))
