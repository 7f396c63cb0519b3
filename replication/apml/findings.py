"""The paper's statements that can be checked by arithmetic on its own figures."""

import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs

WRITTEN_TOKENS, LAYERS, WIDTH, FEED_FORWARD = 256, 24, 1024, 4096
TOLERANCE = 0.05  # relative: more than the paper's rounding


def write(reported: str, out: Outputs) -> None:
    values = pd.read_csv(reported).set_index(["item", "condition", "metric", "method"])["value"]
    one, two, six = (values.sort_index()[item, "5-shot"] for item in ("table1", "table2", "table6"))

    def percent(values: pd.Series, method: str, than: str) -> float:
        return 100 * abs(values[method] / values[than] - 1)

    implied = one["CAV"] / WRITTEN_TOKENS
    rows = [
        (
            "APML's FEDR, which equations 34 and 35 make CAV / 256",
            one["FEDR"]["apml"],
            implied["apml"],
        ),
        (
            "Rows of Table 1 that obey that identity",
            len(implied),
            ((one["FEDR"] - implied).abs() < 0.01).sum(),
        ),
        (
            "Millions of parameters in Table 5's backbone",
            1200,
            LAYERS * WIDTH * (4 * WIDTH + 2 * FEED_FORWARD) / 1e6,
        ),
        ("Table 2's rise in FEDR, in percent", 28.6, percent(two["FEDR"], "apml", "maml_music")),
        ("Table 2's fall in FMD, in percent", 12.5, percent(two["FMD"], "apml", "maml_music")),
        (
            "NLL of MAML-Music, which is defined like Table 2's NLL objective",
            one["NLL"]["maml_music"],
            two["NLL"]["maml_music"],
        ),
        ("Updates in 3 epochs of fine-tuning on 5 examples, at most", 1000, 3 * 5),
        (
            "APML's lead over Reptile in FEDR, in percent",
            17.6,
            percent(one["FEDR"], "apml", "reptile"),
        ),
        (
            "APML's lead over Reptile in CAV, in percent",
            16.2,
            percent(one["CAV"], "apml", "reptile"),
        ),
        (
            "APML's lead over Reptile in FMD, in percent",
            12.5,
            percent(one["FMD"], "apml", "reptile"),
        ),
        (
            "Table 6's fall in FEDR without the core, in percent",
            30,
            percent(six["FEDR"], "without_core", "apml"),
        ),
    ]
    frame = pd.DataFrame(rows, columns=["statement", "stated", "implied"])
    frame["consistent"] = (frame["implied"] / frame["stated"] - 1).abs() <= TOLERANCE
    shown = frame.rename(columns=str.capitalize).map(
        lambda x: f"{x:.4g}" if type(x) is float else x
    )
    shown["Consistent"] = frame["consistent"].map({True: "yes", False: "no"})
    note = "From the paper's text and tables alone. No run of ours enters."
    tables.write(frame, shown, out, title="The paper's arithmetic", note=note)


if __name__ == "__main__":
    command.main(write)
