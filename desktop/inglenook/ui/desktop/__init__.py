"""The program on the desktop, beside its window: the tray and the quick window."""
