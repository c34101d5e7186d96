"""Dictation, reading aloud, spoken conversation and transcripts."""
