# cell[r, c, d]: row r and column c hold digit d.
variables:
  - cell[4, 4, 4]
constraints:
  cells: all(exactly_one(cell[r, c, :]) for r in range(4) for c in range(4))
  rows: all(exactly_one(cell[r, :, d]) for r in range(4) for d in range(4))
  columns: all(exactly_one(cell[:, c, d]) for c in range(4) for d in range(4))
  boxes: all(exactly_one(cell[r:r+2, c:c+2, d]) for r in [0, 2] for c in [0, 2] for d in range(4))
