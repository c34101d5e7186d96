"""Collections of documents: indexing them, following their folders, and searching them."""
