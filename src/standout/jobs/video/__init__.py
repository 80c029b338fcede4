"""Video in, video out, a frame at a time."""
