"""Times calls of the documented interface, for whichever semc is on the path. It answers JSON lines."""

import json
import statistics
import sys
import time
from functools import partial

import jax
import numpy as np
import torch

import semc
import semc.jax as sj
import semc.torch as st


def calls_on(source: str, rows: int, every_feature: bool) -> dict:
    alpha, rng = semc.compile(source), np.random.default_rng(0)
    z = rng.normal(size=(rows, len(alpha.variables))).astype(np.float32)

    def in_torch(loss, x=z):
        tensor = torch.tensor(x, requires_grad=True)
        return lambda: torch.autograd.grad(loss(tensor), tensor)

    def in_jax(loss, *rest):
        step, x = jax.jit(jax.value_and_grad(lambda at: loss(alpha, at, *rest).mean())), jax.numpy.asarray(z)
        return lambda: jax.block_until_ready(step(x))

    calls = {"loss and gradient": partial(alpha.loss_and_grad, logits=z)}
    if rows > 1:
        calls |= {"in torch": in_torch(st.SemanticLoss(alpha)), "in JAX": in_jax(sj.semantic_loss)}
    if not every_feature:
        return calls
    labels = alpha.mode(logits=z)
    calls |= {
        "in float64": partial(alpha.loss_and_grad, logits=z.astype(float)),
        "by probabilities": partial(alpha.loss_and_grad, probs=1 / (1 + np.exp(-z))),
        "satisfied": partial(alpha.satisfied, labels),
        "top 5": partial(alpha.top_k, 5, logits=z),
        "sample": partial(alpha.sample, logits=z, seed=0),
        **{
            name: partial(getattr(alpha, name), logits=z) for name in ("loss", "marginals", "mode", "entropy")
        },
    }
    if rows > 1:
        targets, features = torch.tensor(labels), rng.normal(size=(rows, 32)).astype(np.float32)
        calls |= {
            "entropy loss": in_torch(st.EntropyLoss(alpha)),
            "fuzzy penalty": in_torch(st.FuzzyLoss(alpha)),
            "conditioned layer": in_torch(partial(st.ConstraintLayer(alpha), labels=targets)),
            "conditioned layer in JAX": in_jax(sj.conditioned_loss, labels),
            "max layer": in_torch(partial(st.HierarchyLayer(alpha), labels=targets)),
        }
        for form in ("mixture", "edges"):
            calls[form] = in_torch(
                partial(st.SemanticProbabilisticLayer(alpha, 32, form), labels=targets), features
            )
    return calls


def milliseconds(call) -> float:
    times = []
    while len(times) < 2 or sum(times) < 0.04:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    time.sleep(0.02)  # until torch's threads stop spinning
    return 1000 * statistics.median(times[1:])


if __name__ == "__main__":
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        if request == "prepare":
            prepared = calls_on(*arguments)
            for call in [*prepared.values()] * 3:
                call()
        print(
            json.dumps(list(prepared) if request == "prepare" else milliseconds(prepared[arguments[0]])),
            flush=True,
        )
