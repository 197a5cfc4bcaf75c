"""A random batch for a problem: as plain columns for the oracle, and in a form that users would pass."""

import math

import numpy as np

# A row has one of these spreads of logits, or else a mask on half of its columns.
ROWS = (1, 1, 12, 60, 1000, "-1e9", "finfo.min", "-inf")


class Case:
    """Columns are the outputs' and then the derived ones. Each row is drawn around one of its models."""

    def __init__(self, problem, rng, dtype, form, *, batch, has_evidence, scores, short):
        """`scores` is "default", "shared" or "per row". If `short`, sequences lack a position."""
        self.problem, self.rng, self.dtype, self.form = problem, rng, dtype, form
        self.batch, self.rows, self.score_form = batch, math.prod(batch), scores
        self.variables = {variable.name: variable for variable in problem.outputs + problem.derived}
        self.shapes = {
            name: (variable.shape[0] - short,) if variable.is_sequence else variable.shape
            for name, variable in self.variables.items()
        }
        sizes = [math.prod(self.shapes[name]) * found.cell_width for name, found in self.variables.items()]
        self.width, self.outputs = sum(sizes), sum(sizes[: len(problem.outputs)])
        self.columns = dict(
            zip(self.variables, np.split(np.arange(self.width), np.cumsum(sizes)), strict=False)
        )
        self.sequences = [variable.name for variable in problem.outputs if variable.is_sequence]

        fitting = [s for s in problem.models if all(len(s[n]) <= self.shapes[n][0] for n in self.sequences)]
        anchors = [fitting[index] for index in rng.integers(len(fitting), size=self.rows)]
        if self.sequences and self.rows > 1:
            anchors[1] = min(fitting, key=self.lengths_of)  # empty, if the rules allow it
        self.has_holes = rng.random() < 0.6
        self.kept = {name: self._kept(name, anchors) for name in self.sequences}
        self.lengths = [self.lengths_of(anchor) for anchor in anchors]
        self.anchors = np.array([self.encoded(anchor, row) for row, anchor in enumerate(anchors)])
        self.is_dropped = np.zeros((self.rows, self.width), bool)
        for name, kept in self.kept.items():
            self.is_dropped[:, self.columns[name]] = np.repeat(~kept, self.variables[name].cell_width, axis=1)

        self.given = self._partly_known(0.25, list(self.variables) if has_evidence else [])
        labelled = self.variables if form == "named" else [variable.name for variable in problem.outputs]
        self.labels, self.has_evidence = self._partly_known(0.7, labelled), has_evidence
        self.logits, self.weights = self.draw_logits(), self._weights()

    def lengths_of(self, state):
        return [len(state[name]) for name in self.sequences]

    def encoded(self, state, row):
        """A state's columns, with its sequences at the positions that this row keeps."""
        found = np.zeros(self.width)
        for name, variable in self.variables.items():
            places = np.flatnonzero(self.kept[name][row]) if variable.is_sequence else range(len(state[name]))
            for cell, value in zip(self.cells(name)[places], state[name], strict=True):
                found[cell] = value if variable.domain is None else np.equal(variable.domain, value)
        return found

    def cells(self, name):
        return self.columns[name].reshape(-1, self.variables[name].cell_width)

    def choices(self):
        """The columns under each sigmoid or softmax."""
        groups = [self.columns[name][cells] for name, cells in self.problem.groups]
        cells = [cell for variable in self.problem.outputs for cell in self.cells(variable.name)]
        return groups + [cell for cell in cells if not any(cell[0] in group for group in groups)]

    def draw_logits(self):
        z = self.rng.normal(size=(self.rows, self.outputs))
        for row, kind in zip(range(self.rows), ROWS, strict=False):
            masked = self.rng.random(self.outputs) < 0.5
            if kind == "-inf":  # which, unlike a finite mask, must leave the row a model
                z[row, masked & (self.anchors[row, : self.outputs] == 0)] = -np.inf
            elif isinstance(kind, str):
                z[row, masked] = -1e9 if kind == "-1e9" else np.finfo(self.dtype).min
            else:
                z[row] *= kind
        unread = (self.is_dropped | (self.given >= 0))[:, : self.outputs]
        return np.where(unread, self.rng.choice([np.nan, np.inf, 1e30, 3], z.shape), z).astype(self.dtype)

    def in_form(self, matrix):
        """Logits or probabilities, of any library."""
        if self.form in ("flat", "frame"):
            return matrix.reshape((*self.batch, self.outputs))
        arrays = {}
        for name, _, domain, _ in reversed(self.problem.outputs):
            shape = self.batch + self.shapes[name] + ((len(domain),) if domain else ())
            arrays[name] = matrix[:, int(self.columns[name][0]) : int(self.columns[name][-1]) + 1].reshape(
                shape
            )
        return arrays if self.form == "named" else arrays[self.problem.outputs[0].name]

    def scores_from(self, weights):
        """`weights` has one row if they are shared, and is of any library."""
        if self.score_form == "default" or not self.problem.scores:
            return None
        found, start, leading = {}, 0, self.batch if self.score_form == "per row" else ()
        for name, (default, _, _) in self.problem.scores.items():
            found[name] = weights[:, start : start + default.size].reshape(leading + default.shape)
            start += default.size
        return found

    def conditions(self):
        """All keywords but `scores`."""
        found = {"given": self.states_in_form(self.given, is_evidence=True)} if self.has_evidence else {}
        if self.sequences:
            masks = {name: kept.reshape(*self.batch, -1) for name, kept in self.kept.items()}
            masks = masks if self.has_holes else {name: kept.sum(axis=-1) for name, kept in masks.items()}
            found["mask" if self.has_holes else "lengths"] = (
                masks if len(masks) > 1 else masks[self.sequences[0]]
            )
        return found

    def states_in_form(self, columns, is_evidence=False):
        """With -1 and -100 for unknown, and nonsense at dropped positions."""
        needs_names = self.form == "named" or (is_evidence and self.problem.derived)
        unknown = np.where(np.arange(self.rows) % 2, -100, -1)[:, None]
        if self.form != "shaped" and not needs_names:
            flat = np.where(self.is_dropped, 77, np.where(columns < 0, unknown, columns))
            return flat[:, : self.outputs].reshape(*self.batch, self.outputs)
        found = {}
        for name, variable in self.variables.items():
            cells = columns[:, self.cells(name)]
            values = (
                cells[..., 0] if variable.domain is None else cells.argmax(axis=-1) + variable.domain.start
            )
            values = np.where(cells[..., 0] < 0, unknown, values)
            values = np.where(self.is_dropped[:, self.cells(name)[:, 0]], 77, values)
            found[name] = values.astype(np.int64).reshape(self.batch + self.shapes[name])
        return found if needs_names else found[self.problem.outputs[0].name]

    def numbers_of(self, result):
        """Marginals or a gradient, as a matrix of the first columns."""
        if not isinstance(result, dict):
            return np.asarray(result).reshape(self.rows, -1)
        return np.hstack([self.numbers_of(result[name]) for name in self.variables if name in result])

    def states_of(self, result):
        """As (rows, states, first columns). Integers must be -1 at the dropped positions, and only there."""
        if not isinstance(result, dict) and np.asarray(result).dtype.kind == "f":
            return np.asarray(result).reshape(self.rows, -1, np.shape(result)[-1])
        by_name, blocks = result if isinstance(result, dict) else {self.problem.outputs[0].name: result}, []
        for name in (name for name in self.variables if name in by_name):
            cells, domain = self.cells(name), self.variables[name].domain
            values = np.asarray(by_name[name]).reshape(self.rows, -1, len(cells))
            assert ((values == -1) == self.is_dropped[:, None, cells[:, 0]]).all()
            blocks.append((values[..., None] == np.array(domain or [1])).reshape(*values.shape[:2], -1))
        return np.concatenate(blocks, axis=-1).astype(float)

    def _kept(self, name, anchors):
        kept = np.arange(self.shapes[name][0]) < np.array([[len(anchor[name])] for anchor in anchors])
        return self.rng.permuted(kept, axis=1) if self.has_holes else kept

    def _partly_known(self, share, names):
        found = np.full((self.rows, self.width), -1.0)
        for cell in (cell for name in names for cell in self.cells(name)):
            known = np.ix_(self.rng.random(self.rows) < share, cell)
            found[known] = self.anchors[known]
        return np.where(self.is_dropped, -1, found)

    def _weights(self):
        defaults = np.concatenate([[], *(score.default.ravel() for score in self.problem.scores.values())])
        if self.score_form == "default":
            return defaults[None].astype(self.dtype)
        weights = self.rng.normal(size=(self.rows if self.score_form == "per row" else 1, len(defaults)))
        weights[4:5] *= 300
        weights[5:6, ::3] = -1e9
        return weights.astype(self.dtype)
