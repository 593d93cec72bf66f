"""Recipe embeddings on Hugging Face. Nothing heavy is imported here."""
