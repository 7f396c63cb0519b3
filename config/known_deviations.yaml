# Claims that we know not to replicate, as `claim: cause`. A run at the paper's scale fails on any
# other claim that is out of range, and with `--config strict=true` on these too.
# The paper's scoring code was not released, so audit 7 can show what suffices, not what happened.
Lakh overlap, Reggae baseline, avg: &few_samples >-
  Probably a smaller sample in the paper. The authors drew 129 baseline samples for all three genres,
  and with Reggae's share of those this comes into range (audit 7).
Lakh overlap, Reggae baseline, TP: *few_samples
Lakh overlap, Reggae MAML, avg: &reggae >-
  Not explained. The authors drew 250 MAML samples for Reggae, as we do. Squared distances lower it,
  but fit Country and Jazz worse (audit 7).
Lakh overlap, Reggae MAML, PS: *reggae
Lakh overlap, Reggae MAML, TP: *reggae
Lakh overlap, Jazz MAML, PR: &near >-
  Not explained, and not settled. Its interval reaches into the range, so another draw of samples may pass.
Lakh overlap, Jazz MAML, PCTM: *near
MAESTRO overlap, baseline, PR: >-
  Not explained. Squared distances or scoring the prime bring it into range, but both fit the rest of
  Table 5 worse (audit 7).
