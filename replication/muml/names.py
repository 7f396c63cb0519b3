"""The paper's six models, and what tables call things."""

from typing import NamedTuple

METHODS = ("maml", "baseline")
ARCHITECTURES = {"lakh": ("lstm", "transformer"), "maestro": ("transformer",)}
PLOTTED = ["PS", "TP"]  # the style features of Figures 2 to 5


class Titles(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return name  # a researcher's own model, or a genre


TITLES = Titles(
    {
        "lakh": "Lakh",
        "maestro": "MAESTRO",
        "maml": "MAML",
        "baseline": "baseline",
        "maml_early": "MAML (authors' step)",
        "large_batch": "baseline with a large batch",
        "lstm": "LSTM",
        "transformer": "Transformer",
        "standard": "standard",
        "zero_shot": "zero-shot",
    }
)


class Run(NamedTuple):
    """A model under a method. As text, it is the model's key in settings and in jobs."""

    corpus: str
    method: str
    model: str

    @classmethod
    def named(cls, name: str) -> "Run":
        return cls(*name.split("-"))

    def __str__(self) -> str:
        return "-".join(self)

    @property
    def title(self) -> str:
        return f"{TITLES[self.method]} {TITLES[self.model]}"


RUNS = [Run(e, m, a) for e in ARCHITECTURES for m in METHODS for a in ARCHITECTURES[e]]


def corpus_title(experiment: str, scale: str) -> str:
    return TITLES[experiment] + (" stand-in" if scale.startswith("stand-in") else "")
