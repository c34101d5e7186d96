"""What a model is helped to keep in mind: summaries of long chats, recalled turns, memories, and titles."""
