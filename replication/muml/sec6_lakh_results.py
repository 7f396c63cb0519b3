"""Section 6: results on Lakh, where a task is a genre."""

from functools import partial

from replication.muml import coherence, likelihood, style

table2 = partial(likelihood.nll_table, "Table 2: negative log-likelihood on the test genres")
table3 = partial(style.overlap_table, "Table 3: style overlap on the test genres", by_genre=True)
figure2 = style.sample_figure
figure3 = partial(coherence.figure, "genre")
