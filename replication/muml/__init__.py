"""MuML: Musical Meta-Learning. One module per section of the paper, and our audit of it."""
