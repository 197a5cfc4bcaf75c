# Shortest paths on a 4×4 grid with 8 edges removed. The data is generated, and split by graph.
# For the file of Xu et al. (2018), pass --data PATH.
data:
  kind: grid
  rows: 2000
  standardize: false
constraint: ../constraints/grid_paths.yaml
network:
  hidden: [256, 256]
  dropout: 0.1
  input_noise: 0.1
optimizer:
  learning_rate: 0.003
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 100
  batch_size: 32
  stop_on: exact_match
  validate_every: 5
methods:
  baseline:
  semantic: {weight: 1}
  layer:
seeds: 3
