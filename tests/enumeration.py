"""The conditioned distribution by brute force, and constraints to try it on."""

from pathlib import Path

import numpy as np
import oracle
from hypothesis import strategies as st

import semc

CONSTRAINTS = Path(__file__).parent.parent / "constraints"


def models_of(theory):
    return np.array(oracle.models(theory), float).reshape(-1, len(theory.signature.outputs))


def log_weights(models, logits):
    """(rows, models): each model's log-probability under independent outputs."""
    z = np.asarray(logits, float)[:, None, :]
    return -np.logaddexp(0, np.where(models == 1, -z, z)).sum(axis=-1)


def loss(models, logits):
    return -np.logaddexp.reduce(log_weights(models, logits), axis=1)


def conditioned(models, logits):
    return np.exp(log_weights(models, logits) + loss(models, logits)[:, None])


def entropy(probs):
    return -(probs * np.log(np.where(probs > 0, probs, 1))).sum(axis=-1)


def differences(function, x, h=1e-5):
    """Central differences of a per-row function."""
    steps = h * np.eye(x.shape[1])
    return np.stack([(function(x + step) - function(x - step)) / (2 * h) for step in steps], axis=-1)


@st.composite
def cases(draw, theories=None):
    """A satisfiable constraint, its models, and a random generator."""
    theory = draw((theories or st.one_of(oracle.theories(), oracle.cnf_theories())).filter(oracle.models))
    alpha = semc.compile(theory, backend=draw(st.sampled_from(["sdd", "shannon"])))
    return alpha, models_of(theory), np.random.default_rng(draw(st.integers(0, 2**32)))
