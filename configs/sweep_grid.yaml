# python -m experiments sweep configs/sweep_grid.yaml
experiment: hr_forest
parameters:
  n_trees: [10, 20, 50]
  max_depth: [5, 10]
  metric: kappa
  seed: [1, 2, 3]
