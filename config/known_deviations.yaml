# Claims that we know not to replicate, as `claim: cause`. A run at the paper's scale fails on any
# other claim that is out of range, and with `--config strict=true` on these too.
