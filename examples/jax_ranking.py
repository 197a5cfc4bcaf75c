"""Learn to sort four numbers, through a layer whose every prediction is a permutation."""

import jax
import jax.numpy as jnp

import semc
import semc.jax

alpha = semc.compile(semc.permutation(semc.array("rank", 4, 4)))
numbers = jax.random.normal(jax.random.key(0), (512, 4))
labels = jax.nn.one_hot(numbers.argsort().argsort(), 4).reshape(-1, 16)


@jax.jit
def step(weights: jax.Array) -> jax.Array:
    def loss(w: jax.Array) -> jax.Array:
        return semc.jax.conditioned_loss(alpha, numbers[:256] @ w, labels[:256]).mean()

    return weights - jax.grad(loss)(weights)


weights = jnp.zeros((4, 16))
for _ in range(200):
    weights = step(weights)

predicted = semc.jax.mode(alpha, numbers[256:] @ weights)
print(f"{(predicted == labels[256:]).all(axis=1).mean():.1%} of test rows are sorted exactly")
