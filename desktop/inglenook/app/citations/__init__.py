"""Numbering a chat's sources, and checking a reply's quotations and figures against them."""
