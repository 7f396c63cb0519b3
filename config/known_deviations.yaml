# Claims that we know not to replicate, as `claim: cause`. A run at the paper's scale fails on any
# other claim that is out of range, and with `--config strict=true` on these too.
MAESTRO overlap, baseline, PR: >-
  Not isolated by experiment. The paper's cell comes from scoring code that was not released, so what
  it compared is unknown. The baseline's other six features and its average are in range.
