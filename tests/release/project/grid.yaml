experiment: forest
search: grid
parameters:
  data: people.csv
  target: churn
  features: [[age, plan, spend]]
  n_trees: 3
  n_folds: 2
  max_depth: [1, 3]
  seed: [1, 2]
