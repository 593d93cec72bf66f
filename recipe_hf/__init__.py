"""Recipe embeddings on Hugging Face. Nothing heavy is imported here."""

__version__ = "0.2.0.dev0"
