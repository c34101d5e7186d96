"""A key that reaches this program from any other, on each system."""
