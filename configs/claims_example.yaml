# python -m experiments reproduce --claims configs/claims_example.yaml
claims:
  - claim: Test MSE on the corrected table
    source: An example
    experiment: boston_regression
    config: {edition: corrected}
    path: info/scores/test_mse
    published: 20.595
    tolerance: 0.0005
    reason: Half a unit in the last printed digit.
