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
from tagger import Tagger, batches, entity_f1, read_sentences, spelt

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
    layer = ConstraintLayer(semc.crf(tags, semc.bio, max_length=256))
    return (
        layer.parameters(),
        lambda z, labels, mask: layer(z, labels, mask=mask),
        lambda z, mask: layer(z, mask=mask).tolist(),
    )


class Head(torch.nn.Sequential):
    def __init__(self, width: int, tags: int) -> None:
        nn = torch.nn
        super().__init__(nn.Linear(width, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, tags))

    def forward(self, words, mask):
        return super().forward(words)


@torch.no_grad()
def encoded(name: str, sentences: list) -> dict:
    """By sentence: a frozen encoder's output at each token's first piece, and whether it has a capital."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder, found = (
        AutoTokenizer.from_pretrained(name),
        AutoModel.from_pretrained(name).eval(),
        {},
    )
    by_length = sorted(sentences, key=lambda sentence: sum(len(token) for token, _ in sentence))
    for start in range(0, len(by_length), 32):
        some = by_length[start : start + 32]
        tokens = [[token for token, _ in sentence] for sentence in some]
        pieces = tokenizer(tokens, is_split_into_words=True, padding=True, return_tensors="pt")
        for row, hidden in enumerate(encoder(**pieces).last_hidden_state):
            spans = [pieces.word_to_tokens(row, position) for position in range(len(tokens[row]))]
            capitals = torch.tensor([[token[0].isupper()] for token in tokens[row]])
            found[id(some[row])] = torch.cat(
                [hidden[[span.start if span else 0 for span in spans]], capitals], 1
            )
    return found


def is_valid(tags: list[str]) -> bool:
    return bool(re.fullmatch(r"(O |B-(\S+) (I-\2 )*)*", "".join(f"{tag} " for tag in tags)))


def trained(method: str, seed: int, epochs: int, data: list, vectors: dict | None) -> dict:
    train, dev, test = data
    tags = sorted({tag for sentence in train for _, tag in sentence})
    parameters, loss, decode = output_layer(method, tags)
    torch.manual_seed(seed)
    network = Head(vectors[id(train[0])].shape[1], len(tags)) if vectors else Tagger(len(tags))
    encode = (lambda sentence: vectors[id(sentence)]) if vectors else spelt
    optimiser = torch.optim.Adam([*network.parameters(), *parameters], 0.005, fused=True)

    @torch.no_grad()
    def predicted(sentences):
        parts = batches(sentences, tags, encode=encode)
        return [row for words, _, mask in parts for row in decode(network(words, mask), mask)]

    best = -1.0
    for epoch in range(1, epochs + 1):
        network.train()
        for words, labels, mask in batches(train, tags, shuffle=True, encode=encode):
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
    return {"method": method, "seed": seed, "epoch": best_epoch, **scores}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--encoder", help="Train a head on this frozen Hugging Face model. It needs `transformers`.")
@click.option("--epochs", default=12, show_default=True, help="The test uses the best on the dev set.")
@click.option("--seeds", default=3, show_default=True)
def main(folder: Path, encoder: str | None, epochs: int, seeds: int) -> None:
    data = [read_sentences(str(next(folder.glob(f"{name}*")))) for name in FILES]
    vectors = encoded(encoder, [sentence for part in data for sentence in part]) if encoder else None
    for seed in range(seeds):
        for method in ("softmax", "pytorch-crf", "semc"):
            print(json.dumps(trained(method, seed, epochs, data, vectors)), flush=True)


if __name__ == "__main__":
    main()
