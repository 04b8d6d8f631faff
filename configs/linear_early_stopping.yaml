# python -m experiments.linear_regression with configs/linear_early_stopping.yaml
n_features: 32
method: online
lr: 1e-3
patience: 5
seed: 42
