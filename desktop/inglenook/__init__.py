"""Inglenook. The commands are its public surface; these modules may change in any release."""

__version__ = "0.3.0"
