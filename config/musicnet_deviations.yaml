# As known_deviations.yaml, for the MusicNet paper. No run on the real audio has found any yet.
