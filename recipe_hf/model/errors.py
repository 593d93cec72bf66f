class RecipeError(ValueError):
    """A fault that the user can mend. Commands print its message without a traceback."""
