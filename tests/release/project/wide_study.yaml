# Three methods on seven tables, which is enough for each of a study's tests.
tables:
  a: {features: [age]}
  b: {features: [plan]}
  c: {features: [spend]}
  d: {features: [age, plan]}
  e: {features: [age, spend]}
  f: {features: [plan, spend]}
  g: {features: [age, plan, spend]}
methods:
  stump: {experiment: forest, config: {n_trees: 1, max_depth: 1}}
  forest: {experiment: forest, named_configs: [three_trees.json]}
  linear: {experiment: linear_model}
config: {data: people.csv, target: churn, n_folds: 2}
seeds: 1
