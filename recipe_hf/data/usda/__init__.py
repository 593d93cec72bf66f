"""The USDA food table, and the food examples that are made from it."""
