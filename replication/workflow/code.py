"""A digest of the code that a function can run. Comments, docstrings and layout play no part.

The code is parsed and never imported. From the function, every name that it uses is followed to
its definition, through this project's imports. A class counts as a whole.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from replication.errors import FileError
from replication.files import json_digest
from replication.version import PACKAGE

EVERYTHING, ON_IMPORT = "*", "_"
# These only report, or fetch what is then verified, so they decide no result.
IGNORED = {
    PACKAGE / f"{name}.py" for name in ("command", "download", "errors", "progress", "version")
}
Name = tuple[Path, str]  # a file, and a name in it


class Source:
    """A file's top-level statements, by the names that they define, and what it imports."""

    def __init__(self, path: Path) -> None:
        try:
            tree = ast.parse(path.read_bytes(), path)
        except FileNotFoundError as error:
            raise FileError(path, "no such file") from error
        except SyntaxError as error:
            raise FileError(path, f"line {error.lineno}: {error.msg}") from error
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self.imports: dict[str, str] = {}
        for statement in tree.body:
            for name in _defined(statement):
                self.statements[name].append(statement)
        for node in _statements(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self.imports |= {x.asname or x.name: parent + x.name for x in node.names}


_source = cache(Source)


@cache
def code_digest(path: Path, name: str = EVERYTHING) -> str:
    """Of the definition of `name` in the file, or of `EVERYTHING` in it."""
    seen, waiting = set(), {(path, name)}
    while waiting:
        seen |= waiting
        waiting = {used for each in waiting for used in _described(*each)[1]} - seen
    return json_digest(sorted(filter(None, (_described(*each)[0] for each in seen))))


def module_file(module: str) -> Path | None:
    """Ours, or one in the working folder. Libraries have none."""
    root = PACKAGE.parent if module.partition(".")[0] == PACKAGE.name else Path()
    place = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, [place.with_suffix(".py"), place / "__init__.py"]), None)


@cache
def _described(path: Path, name: str) -> tuple[str, set[Name]]:
    """The definition as text, and the names that it uses."""
    if path in IGNORED:
        return "", set()
    source, used = _source(path), {(path, ON_IMPORT)}
    if name == EVERYTHING:
        return "", {(path, each) for each in [*source.statements, *source.imports]}
    first, *attributes = name.split(".")
    if origin := source.imports.get(first):
        parent, _, last = origin.rpartition(".")
        if module := module_file(origin):
            used.add((module, ".".join(attributes) or EVERYTHING))
        elif parent and (module := module_file(parent)):
            used.add((module, last))
        return f"{first} is {origin}", used
    if attributes:
        return "", {(path, first)}
    names: set[str] = set()
    text = "".join(_text(statement, names) for statement in source.statements.get(name, []))
    return text, used | {
        (path, x) for x in names if x.partition(".")[0] in {**source.statements, **source.imports}
    }


def _text(node: object, names: set[str]) -> str:
    """Unlike `ast.dump`, this is the same from Python 3.11 to 3.14. It adds to `names` too."""
    if isinstance(node, list):
        return ",".join(filter(None, (_text(part, names) for part in node)))
    if not isinstance(node, ast.AST):
        return "" if node is None else repr(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""  # a docstring
    if isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    ):
        names.add(name := node.id if isinstance(node, ast.Name) else f"{node.value.id}.{node.attr}")  # type: ignore[attr-defined]
        return name
    fields = ((key, _text(value, names)) for key, value in ast.iter_fields(node))
    return f"{type(node).__name__}({','.join(f'{key}={text}' for key, text in fields if text)})"


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    is_main = isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
    if is_main or isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    stored = [x for x in ast.walk(statement) if isinstance(getattr(x, "ctx", None), ast.Store)]
    names = [x.id for x in stored if isinstance(x, ast.Name)]
    # Anything but a plain assignment may change how the other definitions behave.
    plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
    changes_object = any(isinstance(x, ast.Attribute | ast.Subscript) for x in stored)
    return names if plain and not changes_object else [*names, ON_IMPORT]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "handlers", "finalbody"):
        for child in getattr(node, field, []):
            yield child
            yield from _statements(child)
