"""The example that solves sudokus from images."""

import json

from test_docs import example, striped_digits  # noqa: F401


def test_it_solves_what_the_network_alone_cannot(striped_digits):  # noqa: F811
    found = json.loads(example("torch_sudoku.py", striped_digits, "--steps", "60", "--tests", "10"))
    assert (found["valid_constrained"], found["right_constrained"], found["right_alone"]) == (1, 1, 0)
