"""CSV files and sheets as typed tables, and read-only queries on them. It works from the text that a chat keeps."""
