"""The methods, conditions and metrics, as the tables name them. Planning a run needs no PyTorch."""

BASELINES = {
    "music_transformer": "Music Transformer",
    "popmag": "PopMAG",
    "stylus": "Stylus",
    "groove2groove": "Groove2Groove",
    "cyclegan": "CycleGAN-Music",
    "maml_music": "MAML-Music",
    "reptile": "Reptile",
    "fine_tuning": "Fine-tuning",
    "in_context": "In-context learning",
    "prompt_tuning": "Prompt tuning",
}
COMPARED = BASELINES | {"apml": "APML"}
ABLATIONS = {
    "without_core": "APML without its core",
    "without_meta_learning": "APML without meta-learning",
}
# Other ways to read the paper, and a positive control.
READINGS = {
    "apml_second_order": "APML, second order",
    "apml_equation5": "APML, equation 5",
    "maml_music_second_order": "MAML-Music, second order",
    "oracle": "Oracle",
}
WEIGHTS_OF = {"apml_equation5": "apml", "oracle": "without_meta_learning"}
REFERENCES = {"unadapted": "Unadapted backbone", "real": "Real music"}
TITLES = COMPARED | ABLATIONS | READINGS | REFERENCES
IN_TABLE3 = ["fine_tuning", "reptile", "in_context", "apml"]
WITH_A_CORE = ["apml", "maml_music", *ABLATIONS, *READINGS]

SHOTS, MAIN, NOISY = (1, 5, 10), "5-shot", "noisy support"
OTHER, NONE = "another style", "no adaptation"
SOUNDS = ["monotony", "music", "noise"]  # of Figure 1

METRICS = ["NLL", "ACC", "FMD", "SCC", "PC", "RE", "TC", "CPS", "Self-BLEU", "FEDR", "CAV"]
# Where the paper's definition does not measure what its text describes, this does.
CORRECTED = {"SCC": "SCC of target", "CPS": "Chord probability", "CAV": "CAV by quarters"}
LOWER_IS_BETTER = {"NLL", "FMD", "Self-BLEU", "CPS", "Free energy"}


def at_strength(strength: float) -> str:
    return f"strength {strength:g}"
