"""What a command is told beside its rows: `--given`, `--score` and `--lengths`, once or for each row."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semc.cli.guard import command_files
from semc.cli.output import cell, listed, note
from semc.constraint import Constraint
from semc.errors import InputError, Place, suggestion
from semc.formats.names import suffix
from semc.formats.tables.arrays import npy_array
from semc.formats.tables.cells import number_in
from semc.formats.tables.columns import LABEL, LENGTH, WEIGHT, Column, flat_columns, state_columns
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import as_states, is_text, read_batches, read_columns
from semc.logic.weight_names import weight_names
from semc.query.arrays import UNKNOWN


class Stated(NamedTuple):
    """Values for some columns: one row of them for all rows, or one for each."""

    option: str  # as it was typed
    columns: np.ndarray
    values: np.ndarray
    is_shared: bool = True

    def rows(self, start: int, count: int) -> np.ndarray:
        if self.is_shared:
            return np.broadcast_to(self.values, (count, self.values.shape[1]))
        if start + count > len(self.values):
            raise InputError(f"{self.option} has {len(self.values):,} rows, and the input has more")
        return self.values[start : start + count]

    def check_count(self, rows: int) -> None:
        if not self.is_shared and len(self.values) != rows:
            raise InputError(f"{self.option} has {len(self.values):,} rows, and the input has {rows:,}")


class Conditions:
    def __init__(
        self,
        alpha: Constraint,
        table: TableOptions,
        given: Sequence[str] = (),
        scores: Sequence[str] = (),
        lengths: Sequence[str] = (),
    ) -> None:
        self._alpha, self._signature, self._table = alpha, alpha.signature, table
        self.reads_text = False  # whether the table options had a file to apply to
        self.given = [self._given(text) for text in given]
        self._scores = _once_each([self._score(text) for text in scores])
        self._lengths = _once_each([self._length(text) for text in lengths])

    def check_count(self, rows: int) -> None:
        for stated in (*self.given, *self._scores, *self._lengths):
            stated.check_count(rows)

    def evidence(self, start: int, count: int, columns: np.ndarray) -> np.ndarray:
        """These columns of the signature, which rise, with -1 where nothing is given."""
        states = np.full((count, len(columns)), float(UNKNOWN))
        for stated in self.given:
            values, is_kept = stated.rows(start, count), np.isin(stated.columns, columns)
            if (is_lost := ~is_kept & (values != UNKNOWN).any(axis=0)).any():
                name = self._signature.names[stated.columns[is_lost][0]].partition("=")[0]
                raise InputError(f"{stated.option}: {name} lies past the positions that the input has")
            places, values = np.searchsorted(columns, stated.columns[is_kept]), values[:, is_kept]
            earlier = states[:, places]
            if ((earlier != values) & (earlier != UNKNOWN) & (values != UNKNOWN)).any():
                raise InputError(f"{stated.option} contradicts an earlier --given")
            states[:, places] = np.maximum(earlier, values)
        return states

    def weights(self, start: int, count: int) -> np.ndarray:
        """Of all scores. That of a soft rule is minus its cost."""
        weights = np.empty((count, self._signature.score_weights))
        for score in self._signature.scores.values():
            weights[:, score.start : score.stop] = score.default
        for stated in self._scores:
            weights[:, stated.columns] = stated.rows(start, count)
        return weights

    def lengths(self, start: int, count: int, most: np.ndarray) -> np.ndarray:
        """(rows, sequences). `most` is what each row has room for, and stands where nothing is stated."""
        lengths = most.copy()
        for stated in self._lengths:
            lengths[:, stated.columns] = stated.rows(start, count)
            if (lengths > most).any():
                row, sequence = np.argwhere(lengths > most)[0]
                raise InputError(
                    f"{stated.option}: row {start + row + 1} has length {lengths[row, sequence]}, but only "
                    f"{most[row, sequence]} positions of {self._alpha.forms.columns.sequences[sequence]}"
                )
        return lengths

    def _file(self, text: str) -> tuple[Path, TableOptions]:
        path = Path(text)
        command_files().reads(path)
        self.reads_text |= is_text(path)
        return path, self._table if is_text(path) else UNSTATED

    def _given(self, text: str) -> Stated:
        option, signature = f"--given {text}", self._signature
        if _is_file(text):
            path, table = self._file(text)
            if not is_text(path):
                raise InputError(f"{option}: an array names no variables, so write --given NAME={text}")
            columns = state_columns(signature.names[: signature.visible], signature)
            found, labels = read_columns(
                path, [column._replace(is_optional=True) for column in columns], table
            )
            note(cell(f"note: {text} gives {listed([column.name for column in found])}"))
            return self._states(option, found, labels, is_shared=False)
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(f"{option}: expected NAME=0 or NAME=1, a variable's own value, or a file")
        try:
            port = self._alpha.forms.ports.find(name)
        except InputError as error:
            raise InputError(f"{option}: {error}") from None
        stop = port.start + port.width(self._alpha.forms.columns.declared)
        columns = state_columns(signature.names[port.start : stop], signature)
        if _is_file(value) and columns[0].read(value) is None:
            path, table = self._file(value)
            if port.sequence is not None:
                columns[1:] = [column._replace(is_optional=True) for column in columns[1:]]
            return self._states(option, *read_columns(path, columns, table), is_shared=False)
        words = [value] if len(columns) == 1 else [word.strip() for word in value.split(",")]
        if len(words) > len(columns) or (len(words) < len(columns) and port.sequence is None):
            most = "" if port.sequence is None else "up to "
            raise InputError(
                f"{option}: {name} takes {most}{len(columns)} values with commas between them, or a file"
            )
        columns = columns[: len(words)]
        labels = np.concatenate(
            [
                _label(option, column, word, len(words) > 1)
                for column, word in zip(columns, words, strict=True)
            ]
        )
        return self._states(option, columns, labels[None], is_shared=True)

    def _states(self, option: str, columns: Sequence[Column], labels: np.ndarray, is_shared: bool) -> Stated:
        places = [self._signature.columns[column.name] for column in flat_columns(columns)]
        return Stated(option, np.array(places), as_states(labels), is_shared)

    def _score(self, text: str) -> Stated:
        option, scores = f"--score {text}", self._signature.scores
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(f"{option}: expected NAME=NUMBER, NAME=N1,N2,... or NAME=FILE")
        if name not in scores:
            hint = suggestion(name, scores) or f"; the constraint has {listed(list(scores)) or 'none'}"
            raise InputError(f"{option}: no score or soft rule is named {name!r}{hint}")
        score, size = scores[name], math.prod(scores[name].shape)
        if (numbers := _numbers(option, value)) is None:
            weights = self._weights_in(value, name)
        elif len(numbers) in (1, size):
            weights = np.broadcast_to(numbers, (1, size))
        else:
            raise InputError(f"{option}: {name} has {size} weights, and this lists {len(numbers)}")
        weights = 0 - weights if score.is_cost else weights
        return Stated(option, np.arange(score.start, score.stop), weights, is_shared=len(weights) == 1)

    def _weights_in(self, file: str, name: str) -> np.ndarray:
        """(1 or rows, weights)."""
        (path, table), score = self._file(file), self._signature.scores[name]
        own, names = score.shape, weight_names(self._alpha.theory)[score.start : score.stop]
        if suffix(path) == ".npy":
            array = npy_array(path)
            if own not in (array.shape, array.shape[1:]):
                raise Place(file).error(
                    f"the array has shape {array.shape}, but {name} needs {own}, once or for each row"
                )
            return np.array(array, np.float64).reshape(-1, len(names))
        try:
            return np.concatenate(list(read_batches(path, names, WEIGHT, table)))
        except InputError as error:
            if not own:
                raise
            # The weights may stand in their own shape, as `numpy.savetxt` writes them.
            line = names[: own[-1] if len(own) > 1 else 1]
            try:
                lines = list(read_batches(path, line, WEIGHT, table._replace(header=False)))
            except InputError:
                raise error from None
            if sum(part.size for part in lines) != len(names):
                raise
            return np.concatenate(lines).reshape(1, -1)

    def _length(self, text: str) -> Stated:
        option, sequences = f"--lengths {text}", self._alpha.forms.columns.sequences
        if not sequences:
            raise InputError("--lengths is for sequences, such as tag[..512], and this constraint has none")
        name, _, value = ("", "", text) if _is_file(text) else text.rpartition("=")
        if name and name not in sequences:
            raise InputError(f"{option}: no sequence is named {name!r}{suggestion(name, sequences)}")
        if (numbers := _numbers(option, value)) is None:
            path, table = self._file(value)
            lengths = np.concatenate(list(read_batches(path, ["length"], LENGTH, table)))
        elif LENGTH.test(numbers).all():
            lengths = numbers[:, None]
        else:
            raise InputError(f"{option}: {numbers[~LENGTH.test(numbers)][0]:g} {LENGTH.cause}")
        chosen = np.array([sequences.index(name)] if name else range(len(sequences)))
        return Stated(option, chosen, lengths, is_shared=numbers is not None and len(numbers) == 1)


def _is_file(text: str) -> bool:
    """Or is meant to be one, so that a missing file is reported as such."""
    if "=" not in text and text.lower().endswith((".csv", ".npy")):
        return True
    try:
        return bool(text) and Path(text).exists()
    except OSError:  # a list of values can be too long for a file's name
        return False


def _numbers(option: str, text: str) -> np.ndarray | None:
    """None if the text names a file."""
    words = text.replace(",", " ").split()
    numbers = np.array([number_in(word) for word in words], np.float64)
    if len(numbers) and not np.isnan(numbers).any():
        return numbers
    if not _is_file(text):
        raise InputError(f"{option}: {text!r} is neither numbers with commas between them nor a file")
    return None


def _label(option: str, column: Column, word: str, may_be_unknown: bool) -> np.ndarray:
    """The flat columns of one variable."""
    number = column.read(word)
    if number is not None and may_be_unknown and not number >= 0 and LABEL.test(np.array(number)):
        return np.full(len(column.flat()), UNKNOWN)
    if column.values is None:
        if number not in (0, 1):
            raise InputError(f"{option}: expected NAME=0 or NAME=1, since {column.name} is Boolean")
        return np.array([number])
    if number is None or math.isnan(number):
        raise InputError(f"{option}: {column.no_such_value(word)}")
    return np.arange(len(column.values)) == number


def _once_each(options: list[Stated]) -> list[Stated]:
    for at, stated in enumerate(options):
        for earlier in options[:at]:
            if np.isin(stated.columns, earlier.columns).any():
                raise InputError(f"{stated.option} sets again what {earlier.option} has set")
    return options
