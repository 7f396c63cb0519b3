"""Is Table 5's gap due to meta-learning, or to how each model was primed and scored?"""

import numpy as np
import pandas as pd

from replication import command
from replication.claims import bootstrap, figures, tables
from replication.claims.outputs import Outputs
from replication.learning.randomness import generator
from replication.muml.names import METHODS
from replication.muml.samples import Samples

PROTOCOLS = {
    "matched": "primed from the piece, adapted, dropout off",
    "maml": "primed from the piece, adapted, dropout on",
    "baseline": "primed from any piece, dropout off",
}


def run(
    samples: dict[str, dict[str, str]], uncached: str, out: Outputs, few: int, resamples: int
) -> None:
    found = {(m, p): Samples.load(samples[m][p]) for m in METHODS for p in PROTOCOLS}
    score = {key: drawn.overlaps()["avg"] for key, drawn in found.items()}
    maml, baseline = (found[method, method] for method in METHODS)
    pool = baseline.continuations.reshape(-1, baseline.continuations.shape[-1])
    shared = np.stack([generator(0, "few samples").permutation(pool)[:few]] * len(baseline.tasks))
    slow = Samples.load(uncached).overlaps()["avg"]

    def pair(first: pd.Series, second: pd.Series) -> dict[str, pd.Series]:
        return {"maml": first, "baseline": second, "maml minus baseline": first - second}

    def with_primes(drawn: Samples) -> pd.Series:
        return drawn.overlaps(np.concatenate([drawn.primes, drawn.continuations], axis=-1))["avg"]

    conditions = {
        **{text: pair(score["maml", p], score["baseline", p]) for p, text in PROTOCOLS.items()},
        "real windows of the piece (ceiling)": {"no model": maml.overlaps(maml.same_task)["avg"]},
        "real windows of any piece (floor)": {"no model": maml.overlaps(maml.any_task)["avg"]},
        "Table 5": pair(score["maml", "maml"], score["baseline", "baseline"]),
        "Table 5, prime scored too": pair(with_primes(maml), with_primes(baseline)),
        "Table 5, authors' sample counts": pair(
            score["maml", "maml"], baseline.overlaps(shared)["avg"]
        ),
        "uncached minus cached sampler": {"maml": slow - score["maml", "maml"][slow.index]},
    }
    frame = pd.DataFrame(
        {"condition": condition, "method": method}
        | bootstrap.mean(values, resamples).row()
        | {"pieces": len(values), "scale": out.scale}
        for condition, methods in conditions.items()
        for method, values in methods.items()
    )

    labelled = frame.assign(
        cell=tables.with_interval(frame),
        method=frame["method"].str.replace("maml", "MAML"),
        Condition=frame["condition"],
    )
    shown = labelled.pivot_table("cell", "Condition", "method", aggfunc="first", sort=False)
    tables.write(
        frame,
        shown.reset_index(),
        out,
        title="Audit 4: where Table 5's gap comes from",
        note="Mean overlap over the seven features, with 95% intervals over pieces. At the "
        f"authors' counts, the same {shared.shape[1]} baseline samples meet every piece. The "
        f"uncached sampler redraws all dropout masks for each token; it ran on {len(slow)} pieces.",
    )
    levels = labelled[~(frame["method"] + frame["condition"]).str.contains("minus")]
    with figures.drawing(out, 3.2) as figure:
        axes = figure.subplots()
        figures.intervals(axes, levels, "condition", "method", "Mean style overlap", null=None)
        figures.shared_legend(figure, axes)


if __name__ == "__main__":
    command.main(run)
