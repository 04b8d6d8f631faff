"""Many trees: `fitting` grows them on threads into a `model.Forest`, which `predicting` applies."""
