# Predict how someone orders four items from how they order the other six. The data is generated.
# For a PrefLib .soc file, such as the sushi rankings, pass --data PATH.
data:
  kind: rankings
  rows: 3000
  items: [4, 6, 9, 10]
  standardize: false
constraint: ../constraints/ranking.yaml
network:
  hidden: [64, 64]
  dropout: 0.2
optimizer:
  learning_rate: 0.003
  weight_decay: 0.1
  schedule: cosine
training:
  epochs: 30
  stop_on: exact_match
methods: [baseline, semantic, entropy, fuzzy, layer, spl]
seeds: 3
