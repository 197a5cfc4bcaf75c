"""Variables with several values, as one column of values or a column for each."""

from pathlib import Path

import numpy as np
import pytest

from semc.errors import InputError
from semc.formats.tables.read import read_examples, read_labels
from semc.formats.tables.states import read_states
from semc.formats.tables.write import write_batches
from semc.logic.signature import Declaration, Signature

COLOURS = ("red", "NA", "=blue")
NAMES = ("sunny", *(f"colour={value}" for value in COLOURS), "a[0,0]=7", "a[0,0]=8")
SIGNATURE = Signature(
    NAMES,
    derived=("odd",),
    declarations={"colour": Declaration(1, (), COLOURS), "a": Declaration(4, (1, 1), range(7, 9))},
)
STATES = [[1, 1, 0, 0, 0, 1], [0, 0, 1, 0, 1, 0], [-1, -1, -1, -1, -1, -1], [1, 0, 0, 1, -1, -1]]


@pytest.mark.parametrize(
    "text",
    [
        'sunny,colour,"a[0,0]" / 1,red,8 / 0,NA,7 / ,, / 1,=blue,-1',
        "A[0, 0];Colour;sunny / 8.0; RED;TRUE / 7.0;NA;FALSE / -100;-1;? / ;'=blue;TRUE",
        "sunny,colour,a[0,0]=7,a[0,0]=8 / 1,red,0,1 / 0,NA,1,0 / ,?,, / 1,=blue,,",
        "1,red,8 / 0,NA,7 / ,, / 1,=blue,-1",
        " / ".join(",".join(map(str, state)) for state in STATES),
    ],
)
def test_every_form_gives_the_same_flat_states(write, text):
    assert read_labels(write("y.csv", text), NAMES, signature=SIGNATURE).tolist() == STATES
    assert read_states(write("y.csv", text), SIGNATURE).tolist() == [[*state, -1] for state in STATES]


def test_arrays_hold_integers_and_positions(tmp_path):
    labels = [[1, 0, 8], [0, 1, 7], [-1, -100, np.nan], [1, 2, -1]]
    np.savez(tmp_path / "y.npz", features=np.ones((4, 1)), labels=labels)
    assert read_examples(tmp_path / "y.npz", NAMES, None, signature=SIGNATURE).states.tolist() == STATES
    np.save(tmp_path / "y.npy", [[1, 0, 0]])
    with pytest.raises(InputError, match=r"row 1, column 3: '0' is no value of a\[0,0\], which is 7\.\.8"):
        read_labels(tmp_path / "y.npy", NAMES, signature=SIGNATURE)


def test_a_column_of_values_is_no_feature(write):
    found = read_examples(write("y.csv", "colour,x,sunny / red,0.5,1"), NAMES[:4], None, signature=SIGNATURE)
    assert (found.feature_names, found.features.tolist(), found.states.tolist()) == (
        ("x",),
        [[0.5]],
        [[1, 1, 0, 0]],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sunny,colour / 1,read", "line 2, column 2: 'read' is no value of colour.*did you mean 'red'"),
        ("sunny,colour=red / 1,1", "no column for variable 'colour=NA'"),
        ("sunny / 1", "no column for variable 'colour'"),
        ("sunny,colour,colour=red,colour=NA,colour==blue / 1,red,0,1,0", "a second column for 'colour'"),
    ],
)
def test_a_wrong_value_or_column_is_named(write, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(write("y.csv", text), NAMES[:4], signature=SIGNATURE)


def test_states_are_written_as_values_and_read_back(tmp_path):
    write_batches(tmp_path / "y.csv", NAMES, [np.array(STATES, np.int8)], SIGNATURE)
    assert (tmp_path / "y.csv").read_text().split() == [
        'sunny,colour,"a[0,0]"',
        "1,red,8",
        "0,NA,7",
        "-1,,",
        "1,'=blue,",
    ]
    assert read_labels(tmp_path / "y.csv", NAMES, signature=SIGNATURE).tolist() == STATES


def test_a_sequence_ends_at_an_empty_cell_or_with_its_columns(write):
    names = tuple(f"tag[{at}]={value}" for at in range(3) for value in "OB")
    signature = Signature(names, declarations={"tag": Declaration(0, (3,), ("O", "B"), first_end=6)})
    assert read_states(write("y.csv", "tag[0],tag[1] / O,B / B, / -1,O / ,"), signature).tolist() == [
        [1, 0, 0, 1, 0, 0, 0, 0, 1],
        [0, 1, 0, 0, 0, 0, 0, 1, 1],
        [-1, -1, 1, 0, 0, 0, 0, 0, 1],
        [0, 0, 0, 0, 0, 0, 1, 1, 1],
    ]
    with pytest.raises(InputError, match="row 1: tag has no value at 0"):
        read_states(Path(write("y.csv", "tag[0],tag[1] / ,B")), signature)
