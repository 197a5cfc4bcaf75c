"""The loss of a sum of two long numbers, beside the recurrence that one would write by hand."""

import torch
from torch import Tensor

import semc
from benchmarks.measure import Setting, Table, interleaved, ratios
from semc.torch import SemanticLoss

_IMPOSSIBLE = -1e30  # -inf would make gradients NaN


def by_carries(a: Tensor, b: Tensor, total: Tensor) -> Tensor:
    """In log space. All digits' 2 × 2 carry matrices are made at once, so the loop has two operations."""
    log_a, log_b, carry = a.log_softmax(-1), b.log_softmax(-1), torch.arange(2)
    # For each digit, carry in, carry out and value of a: the value that b must have.
    needed = (total[:, 1:, None, None] - carry[:, None] + 10 * carry)[..., None] - torch.arange(10)
    of_b = log_b.gather(-1, needed.clamp(0, 9).flatten(2)).view(needed.shape)
    steps = (
        (log_a[:, :, None, None] + of_b).masked_fill((needed < 0) | (needed > 9), _IMPOSSIBLE).logsumexp(-1)
    )
    last, *earlier = reversed(steps.unbind(1))
    carried = last[:, 0]
    for step in earlier:
        carried = (carried[:, :, None] + step).logsumexp(1)
    return -carried.gather(1, total[:, :1]).mean()


def run(setting: Setting) -> list[Table]:
    table = Table("addition", ["Digits", "Batch", "Recurrence in torch", "semc in torch", "Ratio"])
    torch.manual_seed(setting.seed)
    for digits in (15, 50):
        a, b = (semc.integer(name, 0, 9, shape=digits) for name in "ab")
        s = semc.integer("s", 0, 9, shape=digits + 1)
        loss = SemanticLoss(semc.compile(semc.number(a) + semc.number(b) == semc.number(s), derived=s))
        for batch in (10, 256):
            times = _times(loss, batch, digits)
            table.add(digits, batch, *times, times[0] / times[1])
    table.summary = [ratios("Against the recurrence", table.column("Ratio"))]
    return [table]


def _times(loss: SemanticLoss, batch: int, digits: int) -> list[float]:
    a, b = (torch.randn(batch, digits, 10, requires_grad=True) for _ in "ab")
    total = torch.cat([torch.randint(2, (batch, 1)), torch.randint(9, (batch, digits))], dim=1)

    def step(value: Tensor) -> tuple[Tensor, ...]:
        return value, *torch.autograd.grad(value, [a, b])

    calls = [lambda: step(by_carries(a, b, total)), lambda: step(loss({"a": a, "b": b}, given={"s": total}))]
    torch.testing.assert_close(*(call() for call in calls), rtol=1e-4, atol=1e-5)
    return interleaved(calls)
