tables:
  churn: {data: people.csv, target: churn}
  tier: {data: people.csv, target: tier}
methods:
  forest: {experiment: forest, config: {n_trees: 3}}
  linear: {experiment: linear_model}
config: {n_folds: 2, features: [age, plan, spend]}
seeds: [1]
