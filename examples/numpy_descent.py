"""Push random outputs towards a solved 4×4 sudoku, with nothing but the semantic loss."""

import numpy as np

import semc

cell = semc.array("cell", 4, 4, 4)  # row, column, digit
boxes = [cell[r : r + 2, c : c + 2, digit] for r in (0, 2) for c in (0, 2) for digit in range(4)]
sudoku = semc.compile(
    {
        "cells": semc.all(semc.exactly_one(cell[r, c]) for r in range(4) for c in range(4)),
        "lines": semc.all(semc.permutation(cell[:, :, digit]) for digit in range(4)),
        "boxes": semc.all(semc.exactly_one(box) for box in boxes),
    }
)
clues = {"cell[0,0,2]": 1, "cell[3,1,0]": 1}

logits = np.random.default_rng(0).normal(size=64)
for _ in range(200):
    loss, gradient = sudoku.loss_and_grad(logits=logits, given=clues)
    logits -= gradient

print(f"{sudoku.model_count} solutions; final loss {loss:.3f}")
print(1 + sudoku.mode(logits=logits, given=clues).reshape(4, 4, 4).argmax(axis=-1))
