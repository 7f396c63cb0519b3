"""Our own experiments: why the paper found what it found. One module per question."""
