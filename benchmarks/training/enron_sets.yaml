# Pass --data Enron_corr_trainvalid.arff; the test file lies beside it.
data:
  kind: hierarchy
  standardize: false
network:
  hidden: [256, 256]
  dropout: 0.5
  input_noise: 0.2
optimizer:
  learning_rate: 0.002
  weight_decay: 1
  schedule: cosine
training:
  epochs: 60
  stop_on: last
  refit: true
methods:
  spl: {circuit: sets}
seeds: 3
