"""Giving each question the reading that it needs: a search, a page, a list of files, a query, or all of a file."""
