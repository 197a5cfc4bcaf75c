"""One tagger under a softmax, pytorch-crf and semc. FOLDER holds WNUT 2017's training, dev and test files."""

import json
import re
import sys
from pathlib import Path

import click
import torch
from torchcrf import CRF

import semc
from semc.torch import ConstraintLayer

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from tagger import Tagger, batches, entity_f1, read_sentences

FILES = "wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"


def output_layer(method: str, tags: list[str]):
    """Its parameters, its loss summed over each sentence, and its decoder."""
    if method == "softmax":

        def cross_entropy(z, labels, mask):
            return torch.nn.functional.cross_entropy(z[mask], labels[mask], reduction="sum") / len(z)

        return [], cross_entropy, lambda z, mask: z.argmax(-1).tolist()
    if method == "pytorch-crf":
        crf = CRF(len(tags), batch_first=True)
        return crf.parameters(), lambda z, labels, mask: -crf(z, labels, mask, "mean"), crf.decode
    tag = semc.sequence("tag", 256, tags)
    scores = {"step": semc.transitions(tag), "start": semc.first(tag), "end": semc.last(tag)}
    layer = ConstraintLayer(semc.compile(semc.bio(tag), scores=scores))
    return (
        layer.parameters(),
        lambda z, labels, mask: layer(z, labels, mask=mask),
        lambda z, mask: layer(z, mask=mask).tolist(),
    )


def is_valid(tags: list[str]) -> bool:
    return bool(re.fullmatch(r"(O |B-(\S+) (I-\2 )*)*", "".join(f"{tag} " for tag in tags)))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", type=click.Choice(["softmax", "pytorch-crf", "semc"]), default="semc")
@click.option(
    "--epochs", default=12, show_default=True, help="The test uses the best of them on the dev set."
)
@click.option("--seed", default=0, show_default=True)
def main(folder: Path, method: str, epochs: int, seed: int) -> None:
    train, dev, test = (read_sentences(str(next(folder.glob(f"{name}*")))) for name in FILES)
    tags = sorted({tag for sentence in train for _, tag in sentence})
    parameters, loss, decode = output_layer(method, tags)
    torch.manual_seed(seed)
    network = Tagger(len(tags))
    optimiser = torch.optim.Adam([*network.parameters(), *parameters], 0.005, fused=True)

    def predicted(sentences):
        with torch.no_grad():
            return [
                row
                for words, _, mask in batches(sentences, tags)
                for row in decode(network(words, mask), mask)
            ]

    best = -1.0
    for epoch in range(1, epochs + 1):
        network.train()
        for words, labels, mask in batches(train, tags, shuffle=True):
            optimiser.zero_grad()
            loss(network(words, mask), labels, mask).backward()
            optimiser.step()
        network.eval()
        if (dev_f1 := entity_f1(predicted(dev), dev, tags)) > best:
            best, best_epoch, rows = dev_f1, epoch, predicted(test)
    valid = [
        is_valid([tags[index] for index in row[: len(own)]]) for row, own in zip(rows, test, strict=True)
    ]
    scores = {"dev_f1": best, "test_f1": entity_f1(rows, test, tags), "valid": sum(valid) / len(valid)}
    print(json.dumps({"method": method, "seed": seed, "epoch": best_epoch, **scores}))


if __name__ == "__main__":
    main()
