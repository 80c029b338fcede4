"""Limits on input, as they stand unless a user sets others."""

MAX_MEGAPIXELS = 250.0
UPLOAD_MEGAPIXELS = 50.0
UPLOAD_MEGABYTES = 50.0
QUEUE = 32  # requests that may wait for a core
