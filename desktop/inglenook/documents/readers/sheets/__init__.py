"""Workbooks. Each format's reader fills the `Workbook` of `workbook.py`, which writes the text.

anydoc is not used for them. It drops hidden rows (https://github.com/firecrawl/anydoc/issues/9), rounds numbers as
their formats do, and refuses a sheet of over two million XML nodes.
"""
