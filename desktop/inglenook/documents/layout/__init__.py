"""From text at places on a page to text in reading order. PDFs and OCR both use it."""
