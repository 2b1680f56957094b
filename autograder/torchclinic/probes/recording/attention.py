"""Observing fused attention: its dropout and its masks."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchclinic.probes.recording.desk import Desk
from torchclinic.probes.recording.forwards import ForwardObserver
from torchclinic.probes.recording.readings import is_plain
from torchclinic.probes.recording.record import FusedAttention

MOST_CALLS = 64  # that are looked at, since a model calls it in every layer


class AttentionObserver:
    def __init__(self, desk: Desk, forwards: ForwardObserver) -> None:
        self.desk, self.forwards, self.calls = desk, forwards, 0
        desk.taps.tap(F, "scaled_dot_product_attention", self.attend)

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Any = None,
        dropout_p: float = 0,
        is_causal: bool = False,
        **_: Any,
    ) -> None:
        self.forwards.drops("scaled_dot_product_attention", dropout_p > 0, True, is_asked_for=False)
        if not (self.desk.measures and is_plain(query) and is_plain(key)):
            return
        record, sizes = self.desk.record, (query.shape[-2], key.shape[-2])
        is_table = is_plain(attn_mask) and attn_mask.dtype == torch.bool and attn_mask.ndim > 1
        if is_causal and sizes[0] < sizes[1]:
            record.attentions.append(FusedAttention(self.desk.site(), record.steps, *sizes, True))
        elif is_table and sizes[0] == sizes[1] > 2 and self.calls < MOST_CALLS:
            self.calls += 1
            call = FusedAttention(self.desk.site(), record.steps, *sizes, False)
            later = attn_mask.new_ones(sizes).triu(1)
            self.desk.readings.set(call, "allows_only_later", (attn_mask == later).all())
            record.attentions.append(call)
