"""Names each costly result after all that decides it, so that a stale one is never taken.

A name ends in two digests. The first is of the rule's options and inputs, and the second of the
code that its command can run. Both are read from the rule itself.
"""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

from replication.contents import file_digest
from replication.errors import EncoreError
from replication.files import json_digest
from replication.workflow import code, release_0_3

DIGEST = "[0-9a-f]{8}-[0-9a-f]{8}"
# A label for other settings than the run's own. They enter the digest, and the label does not.
VARIANT = r"\+[a-z0-9]+"
MEASUREMENTS = "measurements"  # the folder for those of a recorded run


def variant_label(*parts: object) -> str:
    return "+" + "".join(map(str, parts))


class Wildcards(dict):
    __getattr__ = dict.__getitem__


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would bury the message of an input function's error in a traceback."""
    try:
        yield
    except EncoreError as error:
        sys.exit(f"error: {error}")


class Unnamed(dict):
    """Options that reach the command and do not enter the name of its result."""


class Options:
    """A rule's `params`. It gives the command's options: these, and the rule's named inputs.

    Values may be functions of the wildcards. A positional one gives a dictionary of several.
    """

    def __init__(self, *groups: Any, **values: Any) -> None:
        self.groups = [x for x in (*groups, values) if not isinstance(x, Unnamed)]
        self.unnamed = {k: x for own in groups if isinstance(own, Unnamed) for k, x in own.items()}

    @plain_errors()
    def values(self, wildcards: Wildcards) -> dict[str, Any]:
        def evaluated(value: Any) -> Any:
            return value(wildcards) if callable(value) else value

        return {k: evaluated(x) for group in self.groups for k, x in evaluated(group).items()}

    def __call__(self, wildcards: Wildcards, input: Any) -> str:
        options: dict[str, Any] = {}
        for name, files in input.items():
            # An input called "nll.lstm" is the entry "lstm" of the dictionary "nll".
            *parents, last = name.split(".")
            place = options
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = str(files) if isinstance(files, str) else list(files)
        words = []
        for name, value in (options | self.values(wildcards) | self.unnamed).items():
            flag = f"--{name.replace('_', '-')}"
            if isinstance(value, list) and all(isinstance(x, str) for x in value):
                words += [flag, *value] if value or name not in options else []
            elif value is not None and name != "contents":  # that one only enters the name
                words.append(f"{flag}={value if isinstance(value, str) else json.dumps(value)}")
        return shlex.join(words)


@dataclass(frozen=True)
class Recipe:
    """One job of a rule."""

    rule: Any
    wildcards: dict[str, str]
    inputs: Any
    options: dict[str, Any]
    digest: str

    @property
    def named_inputs(self) -> list[tuple[str, str]]:
        """Each file that the command is given, after the name of its option."""
        listed = ((k, [x] if isinstance(x, str) else x) for k, x in self.inputs.items())
        return [(name.partition(".")[0], str(file)) for name, files in listed for file in files]


class Results:
    """`rules` is Snakemake's, and `prefix` is that of their module."""

    by_prefix: ClassVar[dict[str, "Results"]] = {}

    def __init__(
        self, rules: Any, prefix: str, config: dict[str, Any], pins: dict[str, str]
    ) -> None:
        self.rules, self.prefix, self.config, self.pins = rules, prefix, config, pins
        self.recipes: dict[str, Recipe] = {}  # by digest-named file
        self.products: dict[str, Any] = {}  # the rule of each file that has a fixed name
        self.describing = False  # true while we, and not Snakemake, ask for a rule's inputs
        self._paths: dict[tuple, str] = {}
        self._described: dict[tuple, Recipe] = {}
        Results.by_prefix[prefix] = self

    def __call__(self, rule: str, **wildcards: Any) -> Callable[[Any], Any]:
        """An input function that gives the rule's result. It passes on the wildcards of the rule
        that asks, and these. One may be a function of those, and a list gives a list of results."""

        def files(asking: Any = ()) -> Any:
            given = dict(asking.items()) if asking else {}
            values = {k: x(given | wildcards) if callable(x) else x for k, x in wildcards.items()}
            choices = {k: x if isinstance(x, list) else [x] for k, x in values.items()}
            each = (dict(zip(choices, x, strict=True)) for x in product(*choices.values()))
            paths = [self._as_input(self.path(rule, given | own)) for own in each]
            return paths if any(isinstance(x, list) for x in values.values()) else paths[0]

        return files

    def _as_input(self, path: str) -> str:
        """Snakemake would delete and redo a measurement whenever a token file is made again. No
        rule matches an absolute path, so that hides one until its checkpoint is trained again."""
        if (
            self.describing
            or _is_checkpoint(path)
            or not self._is_final(Path(path), self.recipes[path])
        ):
            return path.removeprefix(self.prefix)
        return str(Path(path).absolute())

    def _is_final(self, path: Path, recipe: Recipe) -> bool:
        """It exists and, unless it is a checkpoint itself, is no older than those it rests on."""
        if not path.exists() or _is_checkpoint(path.name):
            return path.exists()
        checkpoints = map(Path, filter(_is_checkpoint, self.lineage(recipe.inputs)))
        return all(x.exists() and x.stat().st_mtime <= path.stat().st_mtime for x in checkpoints)

    def unfinished(self) -> str:
        """A constraint for `{digest}`. It hides finished checkpoints from every rule, which makes
        them source files that Snakemake can neither delete nor replace."""
        # A result of other code must not be remade under its old name either.
        any_code = ["*/[!.]*.npz", "*/[!.]*.gz", "music/*/index.csv"] * self.config[
            "accept_other_code"
        ]
        folder, patterns = Path(self.prefix, "results"), ["*/[!.]*.safetensors", *any_code]
        finished = re.findall(
            DIGEST, " ".join(str(x) for each in patterns for x in folder.glob(each))
        )
        return f"(?!{'|'.join(finished)}){DIGEST}" if finished else DIGEST

    def path(self, name: str, given: dict[str, Any]) -> str:
        rule = getattr(self.rules, name).rule
        given = {"variant": ""} | given
        wildcards = {key: str(given[key]) for key in sorted(rule.wildcard_names - {"digest"})}
        recipe = self.describe(rule, wildcards)
        if (key := (name, recipe.digest)) not in self._paths:
            if wildcards.get("variant"):
                plain = self.describe(rule, wildcards | {"variant": ""})
                recipe = plain if plain.digest == recipe.digest else recipe
            self._paths[key] = self._chosen(recipe)
            self.recipes[self._paths[key]] = recipe
        return self._paths[key]

    def _chosen(self, recipe: Recipe) -> str:
        """Its own name, unless the result exists under another label or, if allowed, other code."""
        path = Path(_filled(recipe.rule, recipe.wildcards, recipe.digest))
        if path.exists():
            return str(path)

        def matches(digest: str) -> list[Path]:
            return list(
                Path().glob(_filled(recipe.rule, recipe.wildcards | {"variant": "*"}, digest))
            )

        others = [x for x in matches(recipe.digest) if self._is_final(x, recipe)]
        if self.config["accept_other_code"]:
            others = others or matches(f"{recipe.digest[:8]}-????????")
            others = others or release_0_3.files(path, recipe, self.config)
        return str(max(others, key=lambda x: x.stat().st_mtime, default=path))

    @plain_errors()
    def describe(self, rule: Any, wildcards: dict[str, str]) -> Recipe:
        if (key := (rule.name, *sorted(wildcards.items()))) not in self._described:
            before, self.describing = self.describing, True
            try:
                self._described[key] = self._recipe(rule, wildcards)
            finally:
                self.describing = before
        return self._described[key]

    def _recipe(self, rule: Any, wildcards: dict[str, str]) -> Recipe:
        inputs = rule.expand_input(wildcards)[0]
        options = rule.params[0].values(Wildcards(wildcards)) if rule.params else {}
        sources = [code.code_digest(Path(file)) for file in inputs if file.endswith(".py")]
        if rule.shellcmd:
            shell = rule.shellcmd.replace("{params.command}", rule.params.get("command", ""))
            _, _, module, function, *_ = shell.split()  # after "python -m"
            sources.append(code.code_digest(code.module_file(module), function))
        identities = [self._identity(str(file)) for file in inputs if not file.endswith(".py")]
        settings = json_digest(
            [
                str(rule.output[0]).removeprefix(self.prefix).split("{")[0],
                {key: value for key, value in wildcards.items() if key != "variant"},
                options,
                identities,
            ]
        )
        return Recipe(
            rule, wildcards, inputs, options, f"{settings[:8]}-{json_digest(sources)[:8]}"
        )

    def lineage(self, files: Iterable[str]) -> dict[str, Recipe | None]:
        """Every file that these are made from, and then themselves. Sources have no recipe."""
        found: dict[str, Recipe | None] = {}

        def visit(file: str) -> None:
            if file not in found:
                recipe = self.recipes.get(file)
                if file in self.products:
                    recipe = self.describe(self.products[file], {})
                for needed in recipe.inputs if recipe else []:
                    visit(str(needed))
                found[file] = recipe

        for file in files:
            visit(str(file))
        return found

    def whole_digest(self, file: str) -> str:
        """Of all the settings behind a result, and then of all the code. Unlike the digest in its
        name, the first part stays the same when an input's code changes."""
        lineage = [x for x in self.lineage([file]) if not x.endswith(".py")]
        recipes = [self.recipes[x] for x in lineage if x in self.recipes]
        sources = [self._identity(x) for x in lineage if x not in self.recipes]
        settings = json_digest([sources, [recipe.options for recipe in recipes]])
        return f"{settings[:8]}-{json_digest([recipe.digest[-8:] for recipe in recipes])[:8]}"

    def from_other_code(self, files: Iterable[str]) -> list[str]:
        """The accepted and the ready-made results that these files depend on."""
        return sorted(
            Path(file).name
            for file, recipe in self.lineage(files).items()
            if file not in self.products
            and (recipe.digest not in file if recipe else _is_ready_made(file))
        )

    def _identity(self, file: str) -> str:
        if file in self.recipes or file in self.products:
            return re.sub(VARIANT, "", file.removeprefix(self.prefix))
        if pin := self.pins.get(Path(file).name.removesuffix(".npz")):
            return pin
        if not Path(file).is_file():
            raise EncoreError(f"{file}: no such file")
        return file_digest(file)


def _is_checkpoint(file: str) -> bool:
    return file.endswith(".safetensors")


def _is_ready_made(file: str) -> bool:
    return _is_checkpoint(file) or Path(file).parent.name == MEASUREMENTS


def _filled(rule: Any, wildcards: dict[str, str], digest: str) -> str:
    return str(rule.output[0].apply_wildcards(wildcards | {"digest": digest}))
