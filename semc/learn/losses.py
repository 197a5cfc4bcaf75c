"""The semantic loss, the conditioned entropy, and the conditioned marginals and best state."""

from semc.constraint import Constraint
from semc.engine.engine import Array
from semc.engine.tasks import Task
from semc.learn.operation import Operation


class OnDistribution(Operation):
    def __init__(self, constraint: Constraint) -> None:
        super().__init__(constraint.names)
        self.distribution = constraint.distribution


class Curvature(OnDistribution):
    on_gpu = True

    def __init__(self, constraint: Constraint, of_loss: bool) -> None:
        super().__init__(constraint)
        self.of_loss = of_loss

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        bend = self.distribution.curvature(x, evidence, labels, self.of_loss)
        return bend[:, 0] * 0, bend


class SemanticLoss(OnDistribution):
    on_gpu = is_one_kernel = True

    def __init__(self, constraint: Constraint) -> None:
        super().__init__(constraint)
        self.curvature = Curvature(constraint, of_loss=True)

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        return self.distribution.loss(x, evidence, gradient=True)

    def values(self, x: Array, labels: Array, evidence: Array) -> Array:
        return self.distribution.loss(x, evidence, gradient=False)[0]


class _Conditioned(OnDistribution):
    task: Task
    is_one_kernel = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        return self.distribution.conditioned(self.task, self.distribution.independent(x, evidence))


class Entropy(_Conditioned):
    task = Task.ENTROPY_GRADIENT


class BestState(_Conditioned):
    task = Task.BEST


class Marginals(_Conditioned):
    task = Task.MARGINALS
    on_gpu = True

    def __init__(self, constraint: Constraint) -> None:
        super().__init__(constraint)
        self.curvature = Curvature(constraint, of_loss=False)
