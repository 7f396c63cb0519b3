"""Is MAML's lead on MAESTRO meta-learning, or that each of its steps trains on more windows?"""

from itertools import combinations

import pandas as pd

from replication import command
from replication.claims import curves, figures, tables
from replication.claims.outputs import Outputs, weakest
from replication.learning.headers import read_header
from replication.muml.names import TITLES, Run
from replication.muml.windows import SETTINGS, over_songs, read_windows


def run(nll: dict[str, str], checkpoints: dict[str, str], out: Outputs, resamples: int) -> None:
    windows = dict(zip(nll, read_windows(list(nll.values())), strict=True))
    methods = {name: Run.named(name).method for name in nll}
    titles = {name: _title(methods[name], checkpoints[name]) for name in nll}
    rows = []
    for names in [*combinations(nll, 1), *combinations(nll, 2)]:
        for setting in SETTINGS:
            first, *second = (windows[name][setting] for name in names)
            rows.append(
                {"method": " minus ".join(map(methods.__getitem__, names)), "setting": setting}
                | over_songs(first - sum(second), windows[names[0]], resamples).row()
                | {"scale": weakest(*(out.scales[name] for name in names))}
                | {"Model": " minus ".join(map(titles.__getitem__, names))}
            )
    frame = pd.DataFrame(rows)

    labelled = frame.assign(cell=tables.with_interval(frame), setting=frame["setting"].map(TITLES))
    shown = labelled.pivot_table("cell", "Model", "setting", aggfunc="first", sort=False)
    tables.write(
        frame.drop(columns="Model"),
        shown.reset_index(),
        out,
        title="Audit 8: meta-learning, or more windows a step?",
        note="NLL on the same test windows of MAESTRO, with 95% intervals over pieces. The number "
        "after a model is how many windows the loss of each step covers; MAML also adapts on its "
        "support windows.",
    )
    with figures.drawing(out, 2.9) as figure:
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        curves.draw(left, curves.histories({titles[k]: x for k, x in checkpoints.items()}))
        contrasts = labelled[frame["method"].str.contains("minus")]
        contrasts = contrasts.assign(Model=contrasts["Model"].str.replace(" minus", "\nminus"))
        figures.intervals(right, contrasts, "Model", "setting", "Difference in test NLL")
        figures.shared_legend(figure, right)


def _title(method: str, checkpoint: str) -> str:
    config = read_header(checkpoint)["config"]
    if method == "maml":
        return f"MAML ({config['batch'] * config['episode']['query']})"
    return f"baseline ({config['batch']})"


if __name__ == "__main__":
    command.main(run)
