"""The questions of answers.py, with their files and their scoring."""
