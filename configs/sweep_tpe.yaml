# python -m experiments sweep configs/sweep_tpe.yaml
experiment: hr_forest
search: tpe # or random
trials: 16
named_configs: [balanced]
parameters:
  min_size: log:2..200
  sample_size: 0.05..1.0
  split_type: [sqrt, all]
  metric: g_mean
