# Pass --data cellcycle_FUN.train.arff; the other two files lie beside it.
data:
  kind: hierarchy
network:
  hidden: [500, 500]
  dropout: 0.7
  input_noise: 0.4
optimizer:
  learning_rate: 0.002
  weight_decay: 0.5
  schedule: cosine
training:
  epochs: 60
  stop_on: last
  refit: true
methods:
  spl: {circuit: sets}
seeds: 3
