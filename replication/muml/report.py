"""The one page that shows a whole run."""

from pathlib import Path
from typing import Any

import pandas as pd

from replication import command
from replication.claims import page
from replication.claims.outputs import Outputs
from replication.claims.verdicts import outcomes
from replication.muml.names import Run
from replication.muml.samples import Samples
from replication.music.audio import preview_wav
from replication.music.token_style import decoded

PREVIEW_SECONDS = 15


def write(
    items: dict[str, list[str]],
    samples: dict[str, str],
    provenance: str,
    output: str,
    tasks: dict[str, str],
) -> None:
    files = {name: Outputs(own) for name, own in items.items()}
    verdicts = pd.read_csv(files["verdicts"].file(".csv"), dtype={"known_cause": str})
    verdicts = verdicts.assign(outcome=outcomes(verdicts)).fillna({"known_cause": ""})
    conclusions = pd.read_csv(files["conclusions"].file(".csv"))
    conclusions["outcome"] = outcomes(conclusions)
    is_number = verdicts["item"].str.startswith("table")
    page.render(
        Path(__file__).with_suffix(".html"),
        output,
        items=files,
        verdicts=list(verdicts.itertuples()),
        conclusions=list(conclusions.itertuples()),
        prose=list(verdicts[~is_number].itertuples()),
        failed=list(verdicts[is_number & (verdicts["verdict"] == "not_replicated")].itertuples()),
        stand_in=verdicts["scale"].str.startswith("stand-in").all(),
        samples=[_shown(Run.named(name), path, tasks) for name, path in samples.items()],
        seconds=PREVIEW_SECONDS,
        provenance=Path(provenance).read_text("utf-8"),
    )


def _shown(run: Run, path: str, tasks: dict[str, str]) -> dict[str, Any]:
    found = Samples.load(path)
    task = found.titled(tasks[run.corpus])
    # The prime is left out, so that the page holds none of the data sets' music.
    notes = decoded(found.continuations[task, 0], found.encoding)
    top, bottom = notes.pitch.max(initial=72) + 1, notes.pitch.min(initial=48) - 2
    own_piece = run.method == "maml" or run.corpus == "lakh"
    source = found.titles[task] if own_piece else "a random test piece"
    return {
        "caption": f"{run.title}, primed from {source}",
        "box": f"0 0 {notes.release.max(initial=1)} {top - bottom}",
        "bars": list(zip(notes.onset, top - notes.pitch, notes.duration, strict=True)),
        "audio": page.data_uri(preview_wav(notes, PREVIEW_SECONDS), "audio/wav"),
    }


if __name__ == "__main__":
    command.main(write)
