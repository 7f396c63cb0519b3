"""Where a table or figure goes, and how its run compares with the paper's."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outputs:
    output: list[str]  # the files: any of .csv, .md, .tex, .png and .pdf
    scales: dict[str, str] = field(default_factory=dict)  # a label for each model or data set

    def file(self, ending: str) -> str:
        return next(file for file in self.output if file.endswith(ending))

    @property
    def scale(self) -> str:
        return weakest(*self.scales.values())

    @property
    def caveats(self) -> list[str]:
        """A line for each way in which some of the results fall short of the paper's scale."""
        lines = []
        for label in dict.fromkeys(self.scales.values()):
            names = [name for name, own in self.scales.items() if own == label]
            if label != "paper":
                lines.append(
                    label if len(names) == len(self.scales) else f"{label} ({', '.join(names)})"
                )
        return lines


def weakest(*scales: str) -> str:
    """The scale of a result drawn from several: the paper's only if all of them are."""
    return " and ".join(dict.fromkeys(x for x in scales if x != "paper")) or "paper"
