# rank[i, j]: item i takes place j.
variables:
  - rank[4, 4]
constraints:
  ranking: permutation(rank)
