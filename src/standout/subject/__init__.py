"""A photo's subject, and every picture made from it."""
