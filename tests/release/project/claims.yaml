# One claim for each verdict. The last is false.
claims:
  - claim: Exact
    source: An example
    experiment: boston_regression
    config: {edition: corrected}
    path: info/scores/test_mse
    published: 20.595
    tolerance: 0.0005
    reason: Half a unit in the last digit.
  - claim: Within
    source: An example
    experiment: linear_regression
    named_configs: [published]
    config: {epochs: 2}
    seeds: [3]
    path: metrics/train.loss/-1
    published: 9.1
    tolerance: 5
    reason: A wide margin.
  - claim: Statistical
    source: An example
    experiment: coin.py
    seeds: 2
    path: metrics/heads
    published: [0.48, 0.52]
    expect: statistical
    tolerance: 3
    reason: Unseeded.
  - claim: Differs
    source: An example
    experiment: boston_regression
    config: {edition: corrected}
    path: info/result_name
    published: accuracy
    expect: differs
    tolerance: 0
    reason: It is a regression.
  - claim: Fails
    source: An example
    experiment: boston_regression
    config: {edition: corrected}
    path: result
    published: 1
    tolerance: 0
    reason: None.
