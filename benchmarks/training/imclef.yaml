# Pass --data ImCLEF07A_Train.arff or ImCLEF07D_Train.arff; the test file lies beside it.
data:
  kind: hierarchy
  validation: 0.3
network:
  hidden: [512, 256]
  dropout: 0.1
  input_noise: 0.5
optimizer:
  learning_rate: 0.003
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 60
  batch_size: 128
  stop_on: last
  refit: true
methods:
  baseline:
  layer:
  spl: {components: 8}
  max:
seeds: 3
