# Pass --data ImCLEF07A_Train.arff or ImCLEF07D_Train.arff; the test file lies beside it.
data:
  kind: hierarchy
network:
  hidden: [512, 256]
  dropout: 0.1
  input_noise: 0.5
optimizer:
  learning_rate: 0.003
  weight_decay: 0.3
  schedule: cosine
training:
  epochs: 60
  batch_size: 128
  stop_on: last
  refit: true
methods:
  spl: {circuit: sets}
seeds: 3
