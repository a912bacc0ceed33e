"""Recipes, fitting, cross-validation and export."""
