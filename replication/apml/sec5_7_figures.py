"""Figures 1 and 3 to 7, and the guidance sweep. Each comes with a table of what it shows."""

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from replication import command
from replication.apml import names
from replication.apml.measurements import Measurements
from replication.apml.sec5_3_free_energy import EXPLANATIONS, falls
from replication.apml.sec5_5_trials import Trial
from replication.claims import tables
from replication.claims.figures import BLUE, COLOURS, GREEN, ORANGE, RED, drawing, shared_legend
from replication.claims.outputs import Outputs
from replication.music import remi
from replication.music.pictures import GREY, draw_notes

SMOOTHING = 16  # tokens: free energy swings with the kind of token, about four to a note
CANDIDATES = 12
KNOWN_AS = {"Beethoven: mond_1": "Beethoven's Moonlight Sonata"}


def _write(frame: pd.DataFrame, out: Outputs, title: str, note: str) -> None:
    shown = frame.map(lambda x: f"{x:.4g}" if isinstance(x, float) else x)
    shown.columns = [name[0].upper() + name[1:] for name in frame]
    tables.write(frame, shown, out, title, note)


def figure1(energies: list[str], out: Outputs) -> None:
    seeds, rows = [Trial.load(path).arrays for path in energies], []
    with drawing(out, 3.6) as figure:
        panels = figure.subplots(2, 3, sharex=True, sharey="row")
        for (top, bottom), sound in zip(panels.T, names.SOUNDS, strict=True):
            terms = np.mean([seed[sound] for seed in seeds], (0, 1))
            energy = terms.sum(0)
            means = dict(zip(("inaccuracy", "complexity"), map(float, terms.mean(1)), strict=True))
            rows.append({"sound": sound} | means | {k: float(x) for k, x in falls(energy).items()})
            for name in EXPLANATIONS:
                rows[-1][name] = float(np.mean([seed[f"{sound}/{name}"] for seed in seeds]))
            smooth = uniform_filter1d(energy, SMOOTHING)
            top.plot(energy, color="0.8", linewidth=0.6, label="Each token")
            top.plot(smooth, color=BLUE, label=f"Mean of {SMOOTHING} tokens")
            top.set_title(sound.capitalize())
            bottom.axhline(0, color="0.6", linewidth=0.8)
            bottom.plot(-np.diff(smooth), color=BLUE)
            bottom.set_xlabel("Token")
        panels[0, 0].set_ylabel("Free energy (nats)")
        panels[1, 0].set_ylabel("Its fall per token")
        shared_legend(figure, panels[0, 0])
    note = (
        "As the meta-learned core scores them, in nats. Music is chunks of the test styles. The "
        "last two columns are the free energy of half of the chunks, before and after the core is "
        "trained on the other half."
    )
    _write(pd.DataFrame(rows), out, "Figure 1: monotony, music and noise", note)


def sweep(measured: list[str], out: Outputs) -> None:
    found, shown = Measurements(measured).frame, ["NLL", "FMD", "FEDR", "Self-BLEU"]
    found = found[found["condition"].str.startswith("strength")]
    strength = found["condition"].str.split().str[-1].astype(float).rename("strength")
    runs = found.groupby([strength, "seed"])[shown].mean().groupby("strength")
    with drawing(out, 1.9) as figure:
        for axes, metric in zip(figure.subplots(1, len(shown)), shown, strict=True):
            mean, spread = runs[metric].mean(), runs[metric].std()
            axes.errorbar(mean.index, mean, spread, color=BLUE, marker="o", markersize=3)
            axes.set(title=metric, xlabel="Guidance strength")
    frame = runs.mean().join(runs.std().add_suffix("_std")).reset_index()
    note = "APML on the validation styles: means and standard deviations over seeds."
    _write(frame, out, "Guidance sweep", note)


def case_study(studies: str, out: Outputs, case: str) -> None:
    made = Trial.load(studies)
    about, source = made.about[case], made.arrays[f"{case}/source"]
    shown = KNOWN_AS.get(about["source"], about["source"])
    given, rows = len(remi.notes_of(source)), []
    titles = {"source": f"Source: {shown}"}
    titles["target"] = f"Target: {about['target']} ({about['split']} style)"
    titles |= {x: f"{names.TITLES[x]} goes on" for x in ("fine_tuning", "apml")}
    with drawing(out, 6.6) as figure:
        panels = figure.subplot_mosaic("ab;cd;ee", height_ratios=[2, 2, 1])
        *rolls, curves = panels.values()
        for axes, (name, title) in zip(rolls, titles.items(), strict=True):
            notes, old = remi.notes_of(made.arrays[f"{case}/{name}"]), given * (name != "target")
            draw_notes(axes, notes, [GREY if n < old else BLUE for n in range(len(notes))])
            axes.set_title(title, loc="left")
            new = notes[old * (name != "source") :]
            beats = np.ptp(new.onset) if len(new) else np.nan
            row = {"music": name, "notes": len(new), "pitches": len(set(new.pitch))}
            rows.append(row | {"notes per beat": len(new) / max(beats, 1)})
        smooth = uniform_filter1d(made.arrays[f"{case}/energy"], SMOOTHING)[len(source) - 1 :]
        curves.plot(smooth[0] - smooth, color=BLUE, label="CAV so far")
        curves.plot(-np.diff(smooth), color=RED, linestyle="--", label="Its change, FEDR")
        curves.set(xlabel="Token written by APML", ylabel="Nats")
        curves.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        curves.set_title(f"Free energy, as a mean of {SMOOTHING} tokens", loc="left")
    title = f"Figure {case[-1]}: from {shown} to {about['target']}"
    note = "The one piece that each method wrote." + about["note"]
    _write(pd.DataFrame(rows), out, title, note)


def figure4(studies: str, out: Outputs) -> None:
    made, rows = Trial.load(studies), []
    styles = np.array(made.about["segments"])
    with drawing(out, 3.4) as figure:
        for axes, core in zip(figure.subplots(1, 2), ("trained", "untrained"), strict=True):
            states = made.arrays[f"states/{core}"]
            points = TSNE(perplexity=min(30, len(states) / 4), random_state=0).fit_transform(states)
            for style, colour, marker in zip(np.unique(styles), COLOURS, "osD^", strict=False):
                axes.scatter(
                    *points[styles == style].T, 10, color=colour, marker=marker, label=style
                )
            apart = float(silhouette_score(states, styles)) if len(set(styles)) > 1 else np.nan
            rows.append({"core": core, "segments": len(states), "silhouette": apart})
            axes.set(
                title=f"{core.capitalize()} core: silhouette {apart:.2f}", xticks=[], yticks=[]
            )
        shared_legend(figure, axes)
    note = "Of the top layer's last states by test style, before t-SNE: 1 is apart and 0 mixed."
    _write(pd.DataFrame(rows), out, "Figure 4: the core's states", note)


def figure5(studies: str, out: Outputs) -> None:
    plain, guided = (
        Trial.load(studies).arrays[f"step/{x}"].astype(float) for x in ("plain", "guided")
    )
    # Adding one number to all logits changes nothing, so the push is measured from its mean.
    push = guided - plain - softmax(plain) @ (guided - plain)
    frame = pd.DataFrame(
        {"token": remi.NAMES, "backbone": softmax(plain), "guided": softmax(guided)}
    )
    frame = frame.assign(push=push).nlargest(CANDIDATES, "backbone")
    with drawing(out, 2.9) as figure:
        bars, dots = figure.subplots(1, 2, sharey=True)
        bars.barh(
            frame["token"], frame["push"], color=[GREEN if x > 0 else RED for x in frame["push"]]
        )
        bars.set(xlabel="Guidance, added to the logit", ylim=(len(frame) - 0.5, -0.5))
        dots.hlines(frame["token"], frame["backbone"], frame["guided"], color="0.6")
        for name, colour, marker in (("backbone", BLUE, "o"), ("guided", ORANGE, "D")):
            dots.plot(frame[name], frame["token"], marker, color=colour, label=name.capitalize())
        dots.set_xlabel("Probability")
        shared_legend(figure, dots)
    note = "The likeliest tokens at the middle pitch of the first case study."
    _write(frame, out, "Figure 5: guidance at one step", note)


if __name__ == "__main__":
    command.main(figure1, sweep, case_study, figure4, figure5)
