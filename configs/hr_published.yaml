# python -m experiments.hr_forest with configs/hr_published.yaml
# The article's forest, spelled out, with its own text seed.
n_trees: 10
max_depth: 10
min_size: 50
sample_size: 0.1
split_type: sqrt
gini: unweighted
voting: hard
seed: Seed
