"""Finds the class that a user's Python file defines."""

from typing import Any

from replication.errors import FileError


def class_in(names: dict[str, Any], base: type, source: str, name: str = "") -> Any:
    """The one subclass of `base` among a module's names or, of several, the one called `name`."""
    found = [
        value
        for value in names.values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == names["__name__"]
    ]
    named = [x for x in found if x.__name__.lower() == name.replace("_", "").lower()]
    if len(named or found) != 1:
        cause = f"must define one subclass of {base.__name__}, and defines {len(found)}"
        raise FileError(source, cause + (f"; call the main one {name}" if name and found else ""))
    return (named or found)[0]
