"""Section 8: results on MAESTRO, where a task is a piece."""

from functools import partial

from replication.muml import coherence, likelihood, style

table4 = partial(likelihood.nll_table, "Table 4: negative log-likelihood on the test pieces")
table5 = partial(style.overlap_table, "Table 5: style overlap on the test pieces", by_genre=False)
figure4 = style.sample_figure
figure5 = partial(coherence.figure, "piece")
