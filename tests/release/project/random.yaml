experiment: linear_regression
search: random
trials: 3
named_configs: [features32]
parameters:
  with: [online, minibatch]
  n_samples: 60
  lr: log:0.001..0.01
  epochs: 2..5
