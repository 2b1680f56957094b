import torch
import torch.nn.functional as F
from torch.distributed.pipelining import Schedule1F1B, ScheduleGPipe

from tests.trials import right, wrong

STARTER = "earlier-batches-fade"


def run(schedule, stage, batches):
    for x, target in batches:
        schedule.step(x) if stage.is_first else schedule.step(target=target)


@right
def one_long_step(stage, batches, count):
    joined = [torch.cat(tensors) for tensors in zip(*batches, strict=True)]
    run(Schedule1F1B(stage, count * len(batches), loss_fn=F.mse_loss), stage, [joined])


@right
def divides_at_the_end(stage, batches, count):
    run(ScheduleGPipe(stage, count, loss_fn=F.mse_loss, scale_grads=False), stage, batches)
    for p in stage.submod.parameters():
        p.grad /= count * len(batches)


@wrong("wrong-scale")
def never_divides(stage, batches, count):
    run(ScheduleGPipe(stage, count, loss_fn=F.mse_loss, scale_grads=False), stage, batches)


@wrong("micro-batches-too-large")
def joins_the_batches(stage, batches, count):
    joined = [torch.cat(tensors) for tensors in zip(*batches, strict=True)]
    run(ScheduleGPipe(stage, count, loss_fn=F.mse_loss), stage, [joined])


@wrong("wrong-values")
def only_the_last_stage_divides(stage, batches, count):
    never_divides(stage, batches, count)
    for p in stage.submod.parameters() if stage.is_last else []:
        p.grad /= count * len(batches)
