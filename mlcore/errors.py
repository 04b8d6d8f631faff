"""The two errors that are the user's to fix. Their messages name the cause."""


class InputError(ValueError):
    """A parameter or the data was refused."""


class DivergenceError(ArithmeticError):
    """Gradient descent ran away from the minimum."""
