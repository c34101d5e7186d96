"""What a model reads of a chat. All of it is pure: sending, reading ahead, the meter and the token view agree."""
