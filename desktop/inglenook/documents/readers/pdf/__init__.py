"""PDFs through PDFium, which is not thread-safe: their text, the values of their forms, and pictures of pages."""
