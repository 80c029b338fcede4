"""Photo and mask pairs, metrics and reports."""
