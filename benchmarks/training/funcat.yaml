# Pass --data eisen_FUN.train.arff or cellcycle_FUN.train.arff; the other two files lie beside it.
data:
  kind: hierarchy
network:
  hidden: [500, 500]
  dropout: 0.7
  input_noise: 0.3
optimizer:
  learning_rate: 0.002
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 100
  stop_on: last
  refit: true
methods:
  baseline:
  layer:
  spl: {components: 2}
  max:
seeds: 3
