"""HTML, as Markdown. turbohtml builds the tree that a browser would, whatever end tags are missing."""
