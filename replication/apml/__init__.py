"""APML, "Why Music Moves Us": one module per section, with the appendices that spell it out."""
