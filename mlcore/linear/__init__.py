"""Linear regression, p = x·w + b: closed forms and gradient descent."""
