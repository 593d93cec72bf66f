"""Recipe embeddings on Hugging Face. Nothing heavy is imported here."""

__version__ = "0.1.0"
