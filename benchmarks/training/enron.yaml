# Pass --data Enron_corr_trainvalid.arff; the test file lies beside it.
data:
  kind: hierarchy
  validation: 0.3
  standardize: false
network:
  hidden: [256, 256]
  dropout: 0.5
optimizer:
  learning_rate: 0.002
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 40
  stop_on: loss
  validate_every: 2
  patience: 10
  refit: true
methods:
  baseline: {stop_on: auprc}
  layer:
  spl: {components: 16}
  max: {stop_on: auprc}
seeds: 3
