"""Inductor's settings."""

import torch._inductor.config


def uses_eager_random_numbers() -> bool:
    return torch._inductor.config.fallback_random
