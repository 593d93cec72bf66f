"""The USDA food table, and the lessons that the line model learns from it."""
