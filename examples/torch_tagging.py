"""A tagger whose spans are always whole. Each file has a token and its BIO tag on each line, and a blank
line between sentences:

    python examples/torch_tagging.py train.conll test.conll
"""

import sys

import torch
from tagger import Tagger, batches, entity_f1, read_sentences

import semc.torch

train, test = map(read_sentences, sys.argv[1:3])
tags = sorted({tag for sentence in train for _, tag in sentence})
network = Tagger(len(tags))
crf = semc.torch.ConstraintLayer(semc.crf(tags, semc.bio))

optimiser = torch.optim.Adam([*network.parameters(), *crf.parameters()], 0.005)
for _ in range(12):
    for words, labels, mask in batches(train, tags, shuffle=True):
        optimiser.zero_grad()
        crf(network(words, mask), labels, mask=mask).backward()
        optimiser.step()

network.eval()
predicted = [row for words, _, mask in batches(test, tags) for row in crf(network(words, mask), mask=mask)]
print(f"F1 {entity_f1(predicted, test, tags):.3f}")
