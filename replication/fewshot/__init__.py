"""Our own few-shot model, and what `encore generate` and `encore score` do with it."""
