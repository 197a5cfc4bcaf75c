"""What the tagging example needs beside its output layer: CoNLL files, a small network, and entity F1."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache

import torch
from torch import Tensor, nn

Sentence = list[tuple[str, str]]  # each token and its tag
BUCKETS, BATCH = 2**14, 32


def read_sentences(path: str) -> list[Sentence]:
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        blocks = re.split(r"\n\s*\n", file.read().strip())
    return [[(line.split()[0], line.split()[-1]) for line in block.split("\n")] for block in blocks]


@cache
def features(token: str) -> list[int]:
    """Hashes of its spelling, its affixes and its pattern of letter case."""
    lower = token.lower()
    shape = re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[a-z]", "x", re.sub("[A-Z]", "X", token))))
    parts = [lower, lower[:3], lower[-3:], lower[-2:], shape[:5]]
    return [zlib.crc32(f"{kind} {part}".encode()) % BUCKETS for kind, part in enumerate(parts)]


def spelt(sentence: Sentence) -> Tensor:
    return torch.tensor([features(token) for token, _ in sentence])


def batches(
    sentences: list[Sentence], tags: list[str], shuffle=False, encode=spelt
) -> Iterator[tuple[Tensor, ...]]:
    """Words, labels and a mask, padded to the longest sentence of each batch."""
    order = torch.randperm(len(sentences)) if shuffle else torch.arange(len(sentences))
    for rows in order.split(BATCH):
        chosen = [sentences[row] for row in rows.tolist()]
        words = [encode(sentence) for sentence in chosen]
        labels = [torch.tensor([tags.index(tag) for _, tag in sentence]) for sentence in chosen]
        mask = [torch.ones(len(sentence), dtype=torch.bool) for sentence in chosen]
        yield tuple(nn.utils.rnn.pad_sequence(part, batch_first=True) for part in (words, labels, mask))


class Tagger(nn.Module):
    """Two convolutions over the tokens' features."""

    def __init__(self, tags: int, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(BUCKETS, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(size, 2 * width, 3, padding=1) for size in (width, 2 * width)
        )
        self.output = nn.Linear(2 * width, tags)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        # Most entities of a test set are new words, so training often hides a feature.
        kept = nn.functional.dropout(torch.ones(*words.shape, 1), 0.4, self.training)
        hidden = (self.embedding(words) * kept).sum(2).mT
        for convolution in self.convolutions:
            hidden = convolution(hidden * mask[:, None]).relu()
        return self.output(hidden.mT)


def entities(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """As the CoNLL script reads them: an I- tag that continues nothing starts an entity."""
    found: list[tuple[int, int, str]] = []
    for position, tag in enumerate(tags):
        if tag[0] == "I" and found and found[-1][1:] == (position, tag[2:]):
            found[-1] = found[-1][0], position + 1, tag[2:]
        elif tag != "O":
            found.append((position, position + 1, tag[2:]))
    return set(found)


def entity_f1(predicted: Sequence[Sequence[int]], sentences: list[Sentence], tags: list[str]) -> float:
    right = total = 0
    for row, sentence in zip(predicted, sentences, strict=True):
        found = entities([tags[index] for index in row[: len(sentence)]])
        true = entities([tag for _, tag in sentence])
        right, total = right + len(found & true), total + len(found) + len(true)
    return 2 * right / max(1, total)
