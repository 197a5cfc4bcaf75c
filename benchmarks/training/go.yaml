# Pass --data eisen_GO.train.arff; the other two files lie beside it.
data:
  kind: hierarchy
  unscored: [GO0003674, GO0005575, GO0008150]  # the three roots
network:
  hidden: [256, 256]
  dropout: 0.3
  input_noise: 0.3
optimizer:
  learning_rate: 0.003
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 16
  batch_size: 32
  stop_on: last
  refit: true
methods:
  baseline:
  semantic: {weight: 0.1}
  layer:
  max:
seeds: 3
