# Pass --data eisen_FUN.train.arff; the other two files lie beside it.
data:
  kind: hierarchy
network:
  hidden: [256, 256]
  dropout: 0.6
  input_noise: 0.7
optimizer:
  learning_rate: 0.002
  weight_decay: 0.3
  schedule: cosine
training:
  epochs: 140
  stop_on: last
  refit: true
methods:
  spl: {circuit: sets}
seeds: 3
