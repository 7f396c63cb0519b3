"""One module per data set: where it comes from, how it is checked, and its songs."""
