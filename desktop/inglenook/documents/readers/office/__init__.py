"""Word, PowerPoint, OpenDocument, RTF and EPUB. anydoc converts them, after fix-ups for what it would drop."""
