# Claims that we know not to replicate, as `claim: cause`. A run at the paper's scale fails on any
# other claim that is out of range, and with `--config strict=true` on these too.
# The paper's scoring code was not released, so audit 7 can show what suffices, not what happened.
Lakh overlap, Reggae MAML, avg: &few_songs >-
  Probably a smaller sample in the paper. Reggae has 34 songs, and with one sample and reference per
  song instead of 250, this comes into range (audit 7).
Lakh overlap, Reggae baseline, avg: *few_songs
Lakh overlap, Reggae MAML, PS: *few_songs
Lakh overlap, Reggae baseline, TP: >-
  Probably a smaller sample in the paper. With one sample and reference per song, this lies at the edge
  of the range, and inside it for many draws (audit 7).
Lakh overlap, Reggae MAML, TP: >-
  Only partly explained. One sample and reference per song closes a fifth of the gap, and squared
  distances over a third (audit 7).
Lakh overlap, Jazz MAML, PCTM: >-
  Not explained. Only scoring the prime too brings it into range (audit 7), and that fits the rest of
  the row worse. The row's other six features and its average are in range.
MAESTRO overlap, baseline, PR: >-
  Pitch range turns on single notes. One stray pitch in every third sample brings it into range and
  moves no other cell by 0.01 (audit 7), so a slightly noisier baseline would suffice.
