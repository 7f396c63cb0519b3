"""Few-shot methods, trained and measured on the same tasks."""
