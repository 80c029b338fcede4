"""Many photos: folders, video and Ray."""
