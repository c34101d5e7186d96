"""Sound in and out: devices, recordings, recognition and voices. Most of it runs in children."""
