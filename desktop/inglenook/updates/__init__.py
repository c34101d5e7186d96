"""Releases: where they are announced, whether an announcement is ours, and installing one."""
