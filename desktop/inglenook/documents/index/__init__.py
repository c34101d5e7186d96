"""Finding passages: folders are walked, texts are cut up, and a query is matched by its words and its meaning."""
