"""The methods, a user's collection, and adding a method as the docs say."""

import re
import shutil

import higher
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import RELEASED_GENERATOR, ROOT, folder_of, planned, snakemake, tune
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parameters_to_vector

from benchmarks import stock_models
from replication import generate
from replication.corpora import collection
from replication.corpora.tokens import Corpus
from replication.errors import EncoreError
from replication.leaderboard import choices, table
from replication.leaderboard.measure import check_causal
from replication.leaderboard.method import Method, build
from replication.leaderboard.tasks import episodes_of, tasks_of
from replication.learning.compute import Compute
from replication.learning.gradients import chunked_gradient
from replication.muml.episodes import EpisodeConfig
from replication.muml.sec4_models import Transformer
from replication.music.midi import write_midi
from replication.music.notes import Notes

SIZE = {"width": 16, "depth": 1, "heads": 2}
OURS, INNER = {"heads": 1, "depth": 1}, {"rate": 0.1, "steps": 1}
SUPPORT, QUERY = torch.randint(128, (2, 2, 3, 12), generator=torch.Generator().manual_seed(0))
SMALL = """
episode: {support: 2, query: 2, notes: 12}
audit: {resamples: 100}
leaderboard:
  steps: 30
  validation_episodes: 2
  test_episodes: 8
  shots: [1, 3]
  style_windows: 3
  methods:
    baseline: null
    maml: null
    fomaml: null
    reptile: null
    encore: {settings: {heads: 1, depth: 1}, steps: 40, batch: 4}
    encore_tuned: null
generator:
  notes: 64
  batch: 2
  fine_tuning: {steps: 3, start: "START"}
  test_files: 2
  test_pieces: 1
  test_notes: 64
""".replace("START", str(RELEASED_GENERATOR))


@pytest.mark.parametrize("name", ["baseline", "maml", "fomaml", "reptile"])
def test_a_methods_gradient_is_that_of_stock_layers_and_higher(name):
    method = build(name, SIZE | {"rate": 0.1, "steps": 1})
    weights = method.initial_weights(0)
    ours = chunked_gradient(method.loss, Compute(), 1)(weights, SUPPORT, QUERY)[1]

    stock, theirs = Transformer(**SIZE, dropout=0), stock_models.loss
    stock.load_state_dict(weights)
    start, total = list(stock.parameters()), 0
    names = [name for name, _ in stock.named_parameters()]
    ours = [dict(zip(weights, ours, strict=True))[name] for name in names]
    for support, query in zip(SUPPORT, QUERY, strict=True):
        sgd, order = torch.optim.SGD(start, 0.1), {"track_higher_grads": name == "maml"}
        loop = higher.innerloop_ctx(stock, sgd, copy_initial_weights=False, **order)
        with sdpa_kernel(SDPBackend.MATH), loop as (fast, inner):
            inner.step(theirs(fast, support))
            if name == "baseline":
                grads = torch.autograd.grad(theirs(stock, torch.cat([support, query])), start)
            elif name == "reptile":
                inner.step(theirs(fast, query))
                grads = [(a - b) / 0.1 for a, b in zip(start, fast.parameters(), strict=True)]
            else:
                at = start if name == "maml" else list(fast.parameters())
                grads = torch.autograd.grad(theirs(fast, query), at)
        total = total + torch.cat([grad.flatten() for grad in grads]) / len(QUERY)
    assert torch.allclose(torch.cat([grad.flatten() for grad in ours]), total, atol=1e-5)


def some_weights(method):
    rng, weights = torch.Generator().manual_seed(0), method.initial_weights(0)
    return {k: x + 0.05 * torch.randn(x.shape, generator=rng) for k, x in sorted(weights.items())}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("maml", SIZE | INNER),
        ("baseline", OURS | INNER | {"network": "encore"}),
        ("encore", OURS),
        ("encore_tuned", OURS | INNER),
    ],
)
@torch.no_grad()
def test_a_method_is_causal_uses_its_support_and_writes_what_it_predicts(name, settings):
    method = build(name, settings)
    weights = some_weights(method)
    check_causal(method, weights, SUPPORT, QUERY)
    helped, alone = (method.logits(weights, x, QUERY) for x in (SUPPORT, SUPPORT[:, :0]))
    assert helped.shape == (2, 3, 12, 128) and not torch.allclose(helped, alone, atol=1e-3)
    assert torch.allclose(helped[1:], method.logits(weights, SUPPORT[1:], QUERY[1:]), atol=1e-4)

    written = method.write(weights, SUPPORT, torch.full((2, 3, 12), 0.5))
    whole = torch.cat([SUPPORT, written], -1) if name == "maml" else written
    bounds = method.logits(weights, SUPPORT, whole)[:, :, -12:-1].softmax(-1).cumsum(-1)
    assert torch.equal((bounds < 0.5).sum(-1), written[..., 1:])


@torch.no_grad()
def test_context_and_gradient_methods_start_as_one_network():
    context, tuned = build("encore", OURS), build("baseline", OURS | INNER | {"network": "encore"})
    torch.testing.assert_close(context.initial_weights(0), tuned.initial_weights(0), atol=0, rtol=0)
    unaided = [x.logits(some_weights(x), SUPPORT[:, :0], QUERY) for x in (context, tuned)]
    torch.testing.assert_close(*unaided, atol=1e-4, rtol=0)


def test_mamls_gradient_on_our_network_is_that_of_finite_differences():
    maml, fomaml = (build(x, OURS | INNER | {"network": "encore"}) for x in ("maml", "fomaml"))
    weights = some_weights(maml)
    second, first = (
        parameters_to_vector(chunked_gradient(x.loss, Compute(), 2)(weights, SUPPORT, QUERY)[1])
        for x in (maml, fomaml)
    )
    # This way the two differ most, and the loss changes by far more than float32's rounding.
    direction = (second - first) / (second - first).norm() + first / first.norm() / 4

    def loss(step):
        parts = (step * direction).split([x.numel() for x in weights.values()])
        moved = {
            k: x + part.view_as(x) for (k, x), part in zip(weights.items(), parts, strict=True)
        }
        return maml.loss({k: x.requires_grad_() for k, x in moved.items()}, SUPPORT, QUERY).item()

    expected = pytest.approx((loss(0.002) - loss(-0.002)) / 0.004, rel=0.003)
    assert (second @ direction).item() == expected != (first @ direction).item()


def test_the_fewest_steps_that_are_nearly_best_are_chosen():
    offered = {"rate": [0.01, 0.1, 1], "steps": [0, 3, 30]}
    grid = choices.grid(offered)
    assert grid == choices.grid(dict(reversed(offered.items())))
    chosen = grid[choices.first_good([2, 2, 2, 1.99, 1.9504, np.nan, 1.95, 1.97, np.inf])]
    assert chosen == {"steps": 3, "rate": 0.1} and not choices.on_edge(chosen, offered)
    assert choices.on_edge(grid[6], offered)
    assert choices.from_text("rate 0.1, steps 3", offered) == chosen


@pytest.mark.parametrize("axis", [1, 2])
def test_a_method_that_peeks_is_refused(axis):
    class Peeking(Method):
        def logits(self, weights, support, query):
            return torch.nn.functional.one_hot(query.roll(-1, axis), 128).float()

    with pytest.raises(EncoreError, match="not causal"):
        check_causal(Peeking(), {}, SUPPORT, QUERY)


def test_the_gain_is_against_the_better_control():
    own = np.array([[1.0, 2.0], [3.0, 2.0]])
    found = {
        "own": own,
        "none": own + 0.3,
        "other": own + 0.1,
        "titles": np.array([["a"] * 2, ["b"] * 2]),
    }
    row = table.likelihood(found, {"below_muml": found | {"own": own + 0.5}}, 100)
    assert [row[x] for x in ("gain", "gain_ci_low", "gain_ci_high")] == pytest.approx([0.1] * 3)
    assert (row["nll"], row["zero_shot_nll"], row["below_muml"]) == pytest.approx((2, 2.3, 0.5))


@pytest.mark.parametrize("task", ["piece", "style"])
def test_an_episodes_windows_never_overlap(corpus, task):
    tasks = tasks_of(corpus, "test", EpisodeConfig(task, 2, 3, 8))
    for triples in tasks.tokens(episodes_of(tasks, 50, 0)).reshape(50, -1, 3):
        assert len(np.unique(triples, axis=0)) == 40 and triples.all()
        assert corpus.songs["task"][triples[:, 1] - 1].nunique() == 1


@pytest.mark.parametrize("task", ["piece", "style"])
def test_more_shots_keep_the_queries_and_never_overlap_them(corpus, task):
    tasks = tasks_of(corpus, "test", EpisodeConfig(task, 2, 3, 8))
    episodes = episodes_of(tasks, 50, 0)
    support, query = tasks.split(episodes, 2, 9, np.random.default_rng(0))
    assert support.shape[1] == 9 and (query == tasks.tokens(episodes)[:, 2:]).all()
    for pair in zip(support, query, strict=True):
        seen, asked = ({*map(tuple, x.reshape(-1, 3))} for x in pair)
        assert not seen & asked
        assert corpus.songs["task"][[row - 1 for _, row, _ in seen | asked]].nunique() == 1


@pytest.fixture(scope="module")
def styles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collection") / "my music"
    for style in ("high", "low"):
        folder_of(style, folder / style, range(7))
    return folder


def test_duplicates_stay_out_of_the_held_out_splits(styles, tmp_path):
    def splits(folder):
        collection.encode(tmp_path / "tokens.npz", collection=folder)
        return Corpus.load(tmp_path / "tokens.npz").songs.set_index("song")["split"]

    before = splits(styles)
    assert before.value_counts().to_dict() == {"train": 10, "validation": 2, "test": 2}
    (same, excerpted), folder = (
        before[before == "test"].index,
        shutil.copytree(styles, tmp_path / "c"),
    )
    shutil.copy(styles / same, folder / "low/copy.mid")
    notes = tune("low", int(excerpted[-5]))[30:120]
    write_midi(Notes.of(notes.pitch + 2, notes.onset * 2, 1), folder / "high/excerpt.mid")
    after = splits(folder)
    assert set(after[[same, excerpted, "low/copy.mid", "high/excerpt.mid"]]) == {"train"}
    assert (after == "test").sum() == 2


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"collection": "nowhere"}, "nowhere: no such folder"),
        ({"collection": "high"}, "is in no style's folder"),
        ({"leaderboard": {"methods": {"mine": {"source": "mine.py"}}}}, "mine.py: no such file"),
        ({"leaderboard": {"methods": {"mine": {"source": "mammal"}}}}, "mine.source: give a"),
        ({"leaderboard": {"methods": {"mine": {}}}}, "'source' is a required"),
        ({"leaderboard": {"methods": {"maml": {"weights_of": "x"}}}}, "x is no method with its"),
    ],
)
def test_a_bad_setting_is_named(styles, overrides, named):
    with pytest.raises(SystemExit, match=named):
        planned(styles, "leaderboard", **overrides)


def test_a_method_added_as_the_docs_say_competes_on_a_collection(styles, tmp_path):
    page = (ROOT / "docs/leaderboard.md").read_text().partition("## Adding a method")[2]
    for name, language in (("counts.py", "python"), ("mine.yaml", "yaml")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "small.yaml").write_text(SMALL)
    files = ["--configfile", tmp_path / "mine.yaml", tmp_path / "small.yaml"]
    snakemake(
        tmp_path, "tables/leaderboard.csv", "generator", *files, config=[f"collection={styles}"]
    )

    board = pd.read_csv(tmp_path / "tables/leaderboard.csv", index_col="method")
    assert set(board.index) == {"counts", "encore"} and board.notna().all(axis=None)
    shots = pd.read_csv(tmp_path / "tables/leaderboard_shots.csv", index_col=["method", "support"])
    assert shots.loc["counts", "nll"].to_dict().keys() == {1, 2, 3}
    assert shots.loc[("counts", 2), "nll"] == pytest.approx(board.loc["counts", "nll"])
    assert shots.loc[("counts", 3), "gain"] > shots.loc[("counts", 1), "gain"] > 0
    assert board.loc["counts", "parameters"] == 128 * 128 + 1
    assert board.loc["counts", "gain_ci_low"] > 0 and board.loc["encore", "nll"] < 2
    assert pd.read_csv(tmp_path / "tables/generator.csv")["lead"].item() > 0
    own = tmp_path / "results/generator.safetensors"
    assert len(generate(styles / "low", tmp_path / "a.mid", notes=9, weights=own)[0].notes) == 9

    # Touching a file trains nothing, and another collection's weights get another name.
    next(styles.rglob("*.mid")).touch()
    assert "Nothing to be done" in snakemake(
        tmp_path, "generator", *files, config=[f"collection={styles}"]
    )
    (first,) = tmp_path.glob("results/generator-*.safetensors")
    before, other = first.read_bytes(), shutil.copytree(styles, tmp_path / "other/my music")
    folder_of("low", other / "low", [99])
    snakemake(tmp_path, "generator", *files, config=[f"collection={other}"])
    second = tmp_path / "results/generator-other-my-music.safetensors"
    assert first.read_bytes() == before != second.read_bytes() == own.read_bytes()


def test_the_recorded_leaderboard_meets_its_goals_at_equal_budgets():
    board = pd.read_csv(ROOT / "tables/recorded/leaderboard.csv", index_col="method")
    assert board.loc["encore", "gain"] >= 0.05
    assert board.loc["muml_maml", "nll"] - board.loc["encore", "nll"] >= 0.15
    assert board.loc[["baseline", "maml", "fomaml", "reptile"], "training_windows"].nunique() == 1
