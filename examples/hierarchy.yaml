# Classes in a tree, each of which implies its parent. The data is generated.
# For a hierarchical ARFF file, which brings its own hierarchy, pass --data PATH.
data:
  kind: hierarchy
  rows: 2000
network:
  hidden: [256, 256]
  dropout: 0.5
  input_noise: 0.3
optimizer:
  learning_rate: 0.002
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 30
  stop_on: loss
  validate_every: 2
methods: [baseline, semantic, layer, spl, max]
seeds: 3
