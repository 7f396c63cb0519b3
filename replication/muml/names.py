"""The paper's six models, and what tables call things."""

from typing import NamedTuple

METHODS = ("maml", "baseline")
ARCHITECTURES = {"lakh": ("lstm", "transformer"), "maestro": ("transformer",)}
# The features of Tables 3 and 5, and the two that Figures 2 to 5 show.
FEATURES = ["PR", "PS", "TP", "PCH", "PCTM", "NLH", "NLTM"]
PLOTTED = ["PS", "TP"]
TITLES = {
    "lakh": "Lakh",
    "maestro": "MAESTRO",
    "maml": "MAML",
    "baseline": "baseline",
    "lstm": "LSTM",
    "transformer": "Transformer",
    "standard": "standard",
    "zero_shot": "zero-shot",
}


class Run(NamedTuple):
    """One of the six models. As text, it is the model's key in settings and in jobs."""

    experiment: str
    method: str
    architecture: str

    @classmethod
    def named(cls, name: str) -> "Run":
        return cls(*name.split("-"))

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def title(self) -> str:
        return f"{TITLES[self.method]} {TITLES[self.architecture]}"

    @property
    def columns(self) -> dict[str, str]:
        return {"corpus": self.experiment, "method": self.method, "model": self.architecture}


RUNS = [Run(e, m, a) for e in ARCHITECTURES for m in METHODS for a in ARCHITECTURES[e]]


def corpus_title(experiment: str, scale: str) -> str:
    return TITLES[experiment] + (" stand-in" if scale.startswith("stand-in") else "")


def weakest(*scales: str) -> str:
    """The scale of a result drawn from several: the paper's only if all of them are."""
    return " and ".join(dict.fromkeys(x for x in scales if x != "paper")) or "paper"
