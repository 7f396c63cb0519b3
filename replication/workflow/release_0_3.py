"""Finds a result under the name that release 0.3.0 gave it, for `accept_other_code`.

That name ended in one digest, of the inputs' file names and of the settings.
"""

import re
from pathlib import Path
from typing import Any

from replication.files import digest, json_digest
from replication.learning.headers import read_header
from replication.music.folders import styled_files

# In the order in which they entered the digest.
INPUTS = ["file", "index", "parts", "tokens", "tasks", "backbone", "embedder", "classifier"]
INPUTS += ["start", "checkpoint", "checkpoints", "trials", "energies", "source"]


def files(path: Path, recipe: Any, config: dict[str, Any]) -> list[Path]:
    inputs, settings = recipe.inputs, {k: x for k, x in recipe.options.items() if k != "contents"}
    if any(name not in INPUTS for name, _ in recipe.named_inputs):
        return []  # that release had no such job
    if "compute" in settings:
        threads = int(config["compute"]["threads"].replace("auto", "1"))
        settings["compute"] = settings["compute"] | {"threads": threads}
    if own := inputs.get("file"):  # a leaderboard method, which was known by its bytes
        source = {"source": f"{Path(own).name} {digest(Path(own).read_bytes())}"}
        settings |= source if "source" in settings else {"method": settings["method"] | source}
    if start := inputs.get("start") if settings.get("method") == "generator" else None:
        settings["start"] = read_header(start)["digest"]
    validated = {"config": settings | {"validate_every": config["validate_every"]}}
    forms = [settings, {"config": settings}, validated]
    if inputs.get("index"):  # MusicNet's jobs named the folder of their audio
        audio, top = config["musicnet"]["audio"], path.parents[1]
        forms = [
            x | {"folder": None if audio == "official" else f"{top}/audio/{audio}"} for x in forms
        ] + forms
    in_order = sorted(recipe.named_inputs, key=lambda named: INPUTS.index(named[0]))
    names = [_name(Path(file), config) for _, file in in_order]
    ending = "".join(path.suffixes[-2 if path.suffix == ".gz" else -1 :])
    return [
        x for form in forms for x in path.parent.glob(f"*-{json_digest([names, form])[:8]}{ending}")
    ]


def _name(file: Path, config: dict[str, Any]) -> str:
    """Data files had no digest, except a collection's, which was of its files' time stamps."""
    if not file.name.startswith("collection-"):
        return re.sub(r"-[0-9a-f]{8}-[0-9a-f]{8}", "", file.name)
    folder = config["collection"]
    stats = {str(x.relative_to(folder)): x.stat() for x in styled_files(folder)}
    key = json_digest({name: [x.st_size, x.st_mtime] for name, x in stats.items()})[:8]
    return f"collection-{key}.faithful.npz"
