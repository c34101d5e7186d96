"""What a user can do. The window and the command line share all of it."""
