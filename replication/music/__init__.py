"""Notes as arrays, MIDI in and out, encodings and style measures. Imports no torch."""
