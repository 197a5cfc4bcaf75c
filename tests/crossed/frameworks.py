"""torch and JAX behind one face. Each call takes a network's outputs and the keywords of a query."""

from functools import partial

import numpy as np
import pytest

COMPONENTS = 2


def mapped(change, value):
    if isinstance(value, dict):
        return {key: mapped(change, inner) for key, inner in value.items()}
    if isinstance(value, tuple):
        return tuple(mapped(change, inner) for inner in value)
    return None if value is None else change(value)


class Torch:
    """Eagerly, which takes a short way through NumPy."""

    def __init__(self, alpha):
        self.torch, self.modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
        self.alpha, self.array = alpha, self.torch.tensor
        layer = self.modules.ConstraintLayer(alpha, "none")
        self.semantic = self.modules.SemanticLoss(alpha, "none")
        self.entropy = self.modules.EntropyLoss(alpha, "none")
        self.conditioned, self.mode = layer, layer.predict
        self.marginals, self.expected_counts = layer.marginals, layer.expected_counts

    def fuzzy(self, logic):
        return self.modules.FuzzyLoss(self.alpha, logic, "none")

    def max_layer(self):
        """Its loss, and what lifts scores."""
        layer = self.modules.HierarchyLayer(self.alpha, "none")
        return layer, layer

    def spl(self, form):
        """Its width, loss, marginals and prediction."""
        layer = self.modules.SemanticProbabilisticLayer(self.alpha, 1, form, COMPONENTS, "none")
        width, layer.gate = layer.gate.out_features, self.torch.nn.Identity()
        return width, layer, layer.marginals, layer.predict

    def gradient(self, function, *arrays):
        """Of a scalar, by each array. Inside another gradient, it is differentiable."""
        is_inner = arrays[0].requires_grad
        arrays = [array if is_inner else array.clone().requires_grad_() for array in arrays]
        return self.torch.autograd.grad(
            function(*arrays), arrays, create_graph=is_inner, materialize_grads=True
        )

    def run(self, function, *arguments):
        return mapped(lambda tensor: tensor.numpy(force=True), function(*mapped(self.array, arguments)))


class TorchFunc(Torch):
    """Through torch's own operations, as under `vmap`, `torch.compile` and on other devices."""

    def gradient(self, function, *arrays):
        return self.torch.func.grad(function, tuple(range(len(arrays))))(*arrays)

    def run(self, function, *arguments):
        def twice(array):
            return self.array(np.stack([array, array]))

        found = self.torch.func.vmap(function)(*mapped(twice, arguments))
        return mapped(lambda tensor: tensor[1].numpy(force=True), found)


class PortableTorch(Torch):
    """In plain tensor operations, as on a device that has no kernel, and perhaps no float64."""

    has_float64 = True

    def run(self, function, *arguments):
        with self.modules.portable(self.has_float64):
            return super().run(function, *arguments)


class PortableSingles(PortableTorch):
    has_float64 = False


class Jax:
    """Under `jit`, with everything traced."""

    def __init__(self, alpha):
        self.jax, self.functions = pytest.importorskip("jax"), pytest.importorskip("semc.jax")
        self.alpha, self.semantic = alpha, partial(self.functions.semantic_loss, alpha)
        self.conditioned = partial(self.functions.conditioned_loss, alpha)
        for name in ("entropy", "mode", "marginals", "expected_counts"):
            setattr(self, name, partial(getattr(self.functions, name), alpha))

    def fuzzy(self, logic):
        return partial(self.functions.fuzzy_loss, self.alpha, logic=logic)

    def max_layer(self):
        return partial(self.functions.hierarchy_loss, self.alpha), partial(
            self.functions.hierarchy_max, self.alpha
        )

    def spl(self, form):
        functions = self.functions.spl_loss, self.functions.spl_marginals, self.functions.spl_predict
        width = self.functions.spl_width(self.alpha, form, COMPONENTS)
        return width, *(partial(each, self.alpha, form=form, components=COMPONENTS) for each in functions)

    def gradient(self, function, *arrays):
        return self.jax.grad(function, tuple(range(len(arrays))))(*arrays)

    def run(self, function, *arguments):
        with self.jax.enable_x64():
            unoptimised = self.jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
            return mapped(np.asarray, unoptimised(*arguments))


class PortableJax(Jax):
    """As on an accelerator."""

    def run(self, function, *arguments):
        with self.functions.portable():
            return super().run(function, *arguments)
