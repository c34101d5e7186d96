"""The window. Widgets show state and send intentions to `app`."""
