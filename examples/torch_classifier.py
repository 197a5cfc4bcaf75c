"""Add the semantic loss to a classifier that has few labels, and many unlabelled rows."""

import torch

import semc
from semc.torch import SemanticLoss

alpha = semc.compile(semc.exactly_one(semc.array("class", 3)))
semantic_loss = SemanticLoss(alpha)

torch.manual_seed(0)
classes = torch.arange(600) % 3
points = torch.tensor([[2.0, 0], [-1, 1.7], [-1, -1.7]])[classes] + torch.randn(600, 2)
labels = torch.nn.functional.one_hot(classes[:12]).float()

for weight in (0, 0.5):
    torch.manual_seed(1)
    network = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Tanh(), torch.nn.Linear(16, 3))
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(300):
        logits = network(points[:300])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits[:12], labels)
        optimiser.zero_grad()
        (loss + weight * semantic_loss(logits)).backward()
        optimiser.step()
    valid = alpha.satisfied((network(points[300:]) > 0).numpy())
    print(f"weight {weight}: {valid.mean():.1%} of test predictions have exactly one class")
