"""Markdown to flat blocks that are cheap to draw and to redraw."""
