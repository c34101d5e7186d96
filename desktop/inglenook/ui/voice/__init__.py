"""Voice in the window: its state, the bar by the message box, and its sheets."""
