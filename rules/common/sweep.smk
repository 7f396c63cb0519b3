# The settings and input functions of sweep.smk.
import functools
from itertools import product

from replication.files import json_digest

MOST_POINTS = 500
OVER, SWEPT_TABLE = config["sweep"]["over"], config["sweep"]["target"]
SWEPT_CORPUS = "lakh" if SWEPT_TABLE in ("table2", "table3") else "maestro"
SWEPT_MEASURE = "nll" if SWEPT_TABLE in ("table2", "table4") else "style"
SWEPT_RUNS = runs(RUNS if SWEPT_MEASURE == "nll" else SAMPLED, corpus=SWEPT_CORPUS)


@plain_errors()
def sweep_points():
    """Registers each combination as a variant, and gives its wildcards by its label."""
    if math.prod(map(len, OVER.values())) > MOST_POINTS:
        raise EncoreError(f"sweep.over: more than {MOST_POINTS} combinations")
    points = {}
    for values in product(*OVER.values()) if OVER else []:
        point = settings.layered(config, *map(settings.nested, OVER, values))
        point.pop("demo", None)  # the Snakefile adds it, and the schema does not know it
        point = settings.checked(point, WORKFLOW / "config/schema.yaml")
        label = json_digest(swept_values(point))[:8]
        points[label] = {"variant": variant_label(label)}
        VARIANTS[variant_label(label)] = point
    return points


def swept_values(point):
    return {path: functools.reduce(dict.get, path.split("."), point) for path in OVER}


POINTS = sweep_points()


def swept(w):
    measure = (
        result("evaluate", seed=seeds_of) if SWEPT_MEASURE == "nll" else as_released(seed=seeds_of)
    )
    return measure(w)


def sweep_options(w):
    if not POINTS:
        raise EncoreError(
            "say what to sweep, as in: --config 'sweep={over: {inner.rate: [0.003, 0.1]}}'"
        )
    at = lambda point: {name: run | point for name, run in SWEPT_RUNS.items()}
    return {
        "points": {label: swept_values(config_of(x)) for label, x in POINTS.items()},
        "labels": {label: scales(SWEPT_MEASURE, at(x))(w) for label, x in POINTS.items()},
        "scales": scales(SWEPT_MEASURE, SWEPT_RUNS)(w),
        "seeds": {name: seeds_of(run) for name, run in SWEPT_RUNS.items()},
        "measure": SWEPT_MEASURE,
    }
