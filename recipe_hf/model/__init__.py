"""The code that ships with the weights: flat, importing only its siblings, torch, numpy and transformers."""
