"""Recipes, augmentation, losses and export."""
