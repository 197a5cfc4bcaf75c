"""The engine on torch's threads."""

import numpy as np
import pytest
from test_forks import succeeds_in_child

import semc
from semc.engine.cpu import threads

torch = pytest.importorskip("torch")
pytest.importorskip("semc.torch")
pytestmark = pytest.mark.skipif(threads.team is None, reason="torch has no OpenMP threads to lend")


@pytest.fixture
def two_threads(monkeypatch):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    monkeypatch.setattr(threads, "count", 2)
    yield
    torch.set_num_threads(before)


def test_the_team_gives_what_one_thread_does_and_a_fork_does_without_it(two_threads, monkeypatch):
    alpha, shares = semc.compile(semc.exactly(3, semc.array("x", 200))), []
    z = np.random.default_rng(0).normal(size=(203, 200))
    z[::2] *= 300  # these go on to a wider tier
    run = threads.team.run
    monkeypatch.setattr(
        threads.team, "run", lambda kernel, calls: shares.append(len(calls)) or run(kernel, calls)
    )
    loss, gradient = alpha.loss_and_grad(logits=z)
    assert len(shares) >= 2 and set(shares) == {2}
    assert succeeds_in_child(lambda: np.array_equal(alpha.loss(logits=z), loss))
    monkeypatch.setattr(threads, "count", 1)
    assert np.array_equal(alpha.loss_and_grad(logits=z)[1], gradient)


def test_a_large_gradient_can_be_asked_for_twice():
    alpha = semc.compile(semc.exactly(3, semc.array("x", 200)))
    z = torch.randn(200, 200, dtype=torch.float64, requires_grad=True)
    loss = semc.torch.SemanticLoss(alpha)(z)
    for _ in range(2):
        (3 * loss).backward(retain_graph=True)
    expected = alpha.loss_and_grad(logits=z.detach().numpy())[1]
    np.testing.assert_allclose(z.grad, 2 * 3 * expected / 200, atol=1e-12)
