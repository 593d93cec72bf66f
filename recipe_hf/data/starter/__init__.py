"""The starter corpus: model-written, model-labelled recipes, with nutriments computed from USDA's table."""
