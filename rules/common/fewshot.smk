# The settings and input functions of fewshot.smk.
import re

BOARD, GENERATOR, COLLECTION = config["leaderboard"], config["generator"], config["collection"]
BOARD_EPISODE = config["episode"] | {"task": "style" if COLLECTION else "piece"}
OWN_TOKENS = result("encode_collection")
BOARD_TOKENS = OWN_TOKENS if COLLECTION else tokens_of("maestro", BOARD["encoding"])
GENERATOR_TOKENS = OWN_TOKENS if COLLECTION else tokens_of("mixture", "faithful")
# Recorded weights compete only on the tokens that they were trained on.
ON_RECORDED_TOKENS = not COLLECTION and BOARD["encoding"] == "muml-maestro"
ENTRIES = {
    name: {"name": name}
    for name, x in BOARD["methods"].items()
    if x and (ON_RECORDED_TOKENS or "recorded" not in x)
}
BUILT_IN = {path.stem: str(path) for path in PACKAGE.glob("leaderboard/methods/[a-z]*.py")}
PACKAGED = os.path.relpath(PACKAGE / "fewshot/generator.safetensors")
# Each collection's weights have a name of their own, so that another's never replace them.
SLUG = re.sub(r"\W+", "-", os.path.relpath(COLLECTION)).strip("-") if COLLECTION else "published"


@plain_errors()
def own_file(w):
    source = BOARD["methods"][w.name]["source"]
    if source not in BUILT_IN and not source.endswith(".py"):
        known = ", ".join(sorted(BUILT_IN))
        raise EncoreError(f"leaderboard.methods.{w.name}.source: give a .py file or {known}")
    return [] if source in BUILT_IN else source


def built_in_file(w):
    """The command imports this by name, so it is an input for its code to enter the digest."""
    return BUILT_IN.get(BOARD["methods"][w.name]["source"], [])


def entry_method(w):
    entry = BOARD["methods"][w.name]
    return {"source": Path(entry["source"]).name, "settings": entry.get("settings", {})}


def entry_budget(w):
    return picked(BOARD | BOARD["methods"][w.name], "steps", "batch", "descent")


def entry_weights(w):
    recorded = BOARD["methods"][w["name"]].get("recorded")
    return (
        str(ROOT / f"weights/{recorded}.safetensors")
        if recorded
        else result("leaderboard_train")(w)
    )


def generator_options():
    options = picked(GENERATOR, "network", "steps", "batch", "notes", "mix", "descent")
    options |= GENERATOR["fine_tuning"] | {"mix": {}} if COLLECTION else {}
    return options | {
        "method": "generator",
        "encoding": "faithful",
        "seed": SEEDS[0],
        "compute": COMPUTE,
    }
