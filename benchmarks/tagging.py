"""A linear-chain CRF, beside pytorch-crf and torch-struct."""

import warnings

import torch
from torch import Tensor
from torch_struct import LinearChainCRF
from torchcrf import CRF

import semc
from benchmarks.measure import Setting, Table, interleaved, milliseconds, ratios
from semc.torch import ConstraintLayer

SHAPES = (32, 128, 9), (8, 512, 13), (32, 32, 45)
LONGEST = 512


def layer_like(crf: CRF, longest: int = LONGEST) -> ConstraintLayer:
    layer = ConstraintLayer(semc.crf(crf.num_tags, max_length=longest), "sum")
    for name, weights in zip(layer.scores, _weights(crf), strict=True):
        layer.scores[name].data.copy_(weights)
    return layer


def run(setting: Setting) -> list[Table]:
    warnings.filterwarnings("ignore", ".*arg_constraints")  # torch-struct's
    torch.manual_seed(setting.seed)
    columns = ["Batch × length × tags", "pytorch-crf", "torch-struct", "semc", "Against pytorch-crf"]
    training, decoding = Table("crf-loss", columns), Table("crf-decoding", columns)
    for shape in SHAPES:
        for table, times in zip((training, decoding), _times(*shape), strict=True):
            table.add(" × ".join(map(str, shape)), *times, times[0] / times[2])
    for table in (training, decoding):
        table.summary = [ratios("Against pytorch-crf", table.column("Against pytorch-crf"))]
    return [training, decoding, _lengths()]


def _weights(crf: CRF) -> list[Tensor]:
    return [crf.transitions, crf.start_transitions, crf.end_transitions]


def _times(batch: int, length: int, tags: int) -> list[list[float]]:
    """Rows have from half the length to all of it."""
    crf = CRF(tags, batch_first=True)
    for weights in _weights(crf):
        torch.nn.init.normal_(weights)
    layer, z = layer_like(crf), torch.randn(batch, length, tags, requires_grad=True)
    labels, lengths = torch.randint(tags, (batch, length)), torch.randint(length // 2, length + 1, (batch,))
    lengths[0] = length
    mask = torch.arange(length) < lengths[:, None]

    def chain() -> LinearChainCRF:
        ends = torch.nn.functional.one_hot(lengths - 1, length)[..., None] * crf.end_transitions
        edges = (z + ends)[:, 1:, :, None] + crf.transitions.T
        first = edges[:, :1] + (z[:, 0] + crf.start_transitions)[:, None, None]
        return LinearChainCRF(torch.cat([first, edges[:, 1:]], dim=1), lengths)

    def by_torch_struct() -> Tensor:
        found = chain()
        taken = found.log_potentials.flatten(2).gather(2, (labels[:, 1:] * tags + labels[:, :-1])[..., None])
        return found.partition.sum() - taken[..., 0][mask[:, 1:]].sum()

    def step(loss: Tensor, weights: list[Tensor]) -> tuple[Tensor, ...]:
        return loss, *torch.autograd.grad(loss, [z, *weights])

    steps = [
        lambda: step(-crf(z, labels, mask), _weights(crf)),
        lambda: step(by_torch_struct(), _weights(crf)),
        lambda: step(layer(z, labels, mask=mask), layer.scores.values()),
    ]
    for other in steps[:2]:  # the peers sum in float32
        torch.testing.assert_close(other(), steps[2](), rtol=2e-3, atol=2e-2)
    decoders = [
        torch.no_grad()(lambda: crf.decode(z, mask)),
        lambda: chain().argmax,
        lambda: layer(z, mask=mask),
    ]
    assert decoders[0]() == [row[:own].tolist() for row, own in zip(decoders[2](), lengths, strict=True)]
    found = []
    for peer, slow_peer, own in (steps, decoders):
        times = interleaved([peer, own])
        found.append([times[0], milliseconds(slow_peer), times[1]])
    return found


def _lengths() -> Table:
    """One artifact for all lengths, beside one that is declared no longer than the batch's longest row."""
    table = Table("crf-lengths", ["Longest row", "Declared as that", "Declared as 512", "And padded to 512"])
    crf = CRF(13)
    general = layer_like(crf)
    for longest in (20, 65, 200):
        own, lengths = layer_like(crf, longest), torch.full((32,), longest)

        def step(layer: ConstraintLayer, positions: int, lengths: Tensor = lengths):
            z, labels = torch.randn(32, positions, 13, requires_grad=True), torch.randint(13, (32, positions))
            return lambda: torch.autograd.grad(layer(z, labels, lengths=lengths), z)

        table.add(longest, *interleaved([step(own, longest), step(general, longest), step(general, LONGEST)]))
    return table
