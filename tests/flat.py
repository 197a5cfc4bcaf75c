"""Calling losses and decoders on flat NumPy rows."""

from semc.query.batch import Batch


def loss(operation, x, labels=None, given=None):
    return operation.with_gradient(Batch(x, given, labels))


def decode(operation, x, given=None):
    return operation.decode(Batch(x, given))
