"""What images show, by their embeddings: which of them are one scene."""
