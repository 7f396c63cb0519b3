# The settings and input functions of musicnet.smk.
MUSICNET = config["musicnet"]
AUDIO, COMPOSERS = MUSICNET["audio"], MUSICNET["composers"]
INDEXED_BY = {"official": "musicnet_index", "synthesised": "musicnet_synthesise"}
RECORDINGS = result(INDEXED_BY.get(AUDIO, "musicnet_synthesise_bundled"), name=AUDIO)
EXPERIMENTS = {
    x: {"experiment": x}
    for x in ("reset", "original", "fine_tuned", "control", "equal_batch", "equal_control")
}
BY_COMPOSER = {name: {"composer": name} for name in COMPOSERS}
MUSICNET_RUN = RecordedRun("musicnet", config, ROOT)
PRECISION = {
    f"measured.{base}.{n}": MUSICNET_RUN.input(
        f"model{n}-{base}.csv.gz", result("musicnet_evaluate", number=n, base=base)
    )
    for base in MUSICNET["bases"]
    for n in MUSICNET["run"]
}
TRANSCRIBING_MODEL = result("musicnet_published", number=4)
PACKAGED_ONSETS = os.path.relpath(PACKAGE / "musicnet/onsets.safetensors")
# Seconds on one core for a step on all recordings, by model. They only give estimates.
STEP_SECONDS = {"1": 0.03, "2": 0.008, "3": 0.05, "4": 0.06, "5": 2}


def musicnet_labels():
    paper = read_yaml(ROOT / "tables/reported/musicnet/settings.yaml")
    models = {k: picked(x, *paper["models"][k]) for k, x in MUSICNET["models"].items()}
    ours = MUSICNET | {"base": MUSICNET["bases"][0], "models": models}
    label = scale.label(ours, paper, "" if AUDIO == "official" else "synthesised audio")
    return {"audio": AUDIO, "scales": {"": label}}


def original_weights(w):
    if w["base"] == "own":
        start = MUSICNET["models"][f"model{w['number']}"].get("filters_from", "scratch")
        return result("musicnet_train", experiment="base", composer="all", base=start)(w)
    if w["base"] == "model4":
        return original_weights({"number": "4", "base": "own"})
    return [] if w["base"] == "scratch" else result("musicnet_published")(w)


def experiment_weights(w):
    other = {"reset": {"base": "scratch"}, "equal_control": {"composer": "all"}}.get(
        w["experiment"], {}
    )
    return (
        original_weights(w)
        if w["experiment"] == "original"
        else result("musicnet_train", **other)(w)
    )


def experiment(w):
    own = MUSICNET["models"][f"model{w.number}"]
    is_control = w.experiment == "control"
    batch = {"windows": MUSICNET["equal_batch"]} if w.experiment.startswith("equal") else {}
    return ({"matching": w.composer} if is_control else batch) | {
        "musicnet_model": int(w.number),
        "method": w.experiment,
        "composer": None if w.composer == "all" or is_control else w.composer,
        "steps": own["base_steps" if w.experiment == "base" else "steps"],
        "rate": own["fresh_rate" if w.base in ("scratch", "model4") else "resumed_rate"],
        "windows_per_recording": MUSICNET["windows_per_recording"],
    }


def experiment_seconds(w):
    return experiment(w)["steps"] * STEP_SECONDS[w.number] / (1 if w.experiment == "base" else 5)
