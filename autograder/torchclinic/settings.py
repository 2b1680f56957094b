"""The settings that the command line hands to kernels, and their defaults."""

DEVICE_VARIABLE = "TORCHCLINIC_DEVICE"
DEVICES = ("auto", "cpu", "cuda", "mps", "xpu", "sim")
SEED_VARIABLE = "TORCHCLINIC_SEED"
PACKS_VARIABLE = "TORCHCLINIC_PACKS"  # the folders of the packs in use, besides the course
KERNELS_VARIABLE = "TORCHCLINIC_KERNELS"  # "cold" or "plain" forces a slower kind of start

TIMEOUT = 60  # seconds for one cell
MEMORY = 6 * 2**30  # bytes for one notebook's processes together

OLDEST_TORCH = (2, 10)  # the simulated accelerator needs it
