# MuML at the paper's scale. Override with `--config steps=500` or `--config 'lakh={learning_rate: 0.001}'`.

data: data  # where the data sets are, or will be downloaded
sources:
  lakh: https://github.com/schlagercollin/meta-learning-music
  maestro: https://storage.googleapis.com/magentadata/datasets/maestro/v2.0.0/maestro-v2.0.0-midi.zip
run: null  # a name puts this run's tables, figures and report in runs/NAME/
device: auto  # auto, cpu or cuda
weights: train  # or recorded: evaluate the checkpoints in weights/ instead of training
accept_other_code: false  # true also takes results that other code made from the same settings
engine: fast  # or higher, which trains and adapts the same modules as the authors did
strict: false  # true also fails on the claims in known_deviations.yaml
node: [muml]  # whose jobs `snakemake node_jobs` lists: muml, apml, leaderboard, generator

seeds: [0]  # of training; tables average over them
seeds_for: {}  # exceptions, such as {maestro-maml-transformer: [0]}
steps: 15000
steps_for: {}  # exceptions, such as {maestro-maml-transformer: 2000}
test_batches: 1000
test_batches_for: {}  # exceptions, such as {maestro: 100}
test_seed: 0  # of the test tasks, which are the same for every model
validate_every: 500

compute:
  threads: auto  # of each job that trains or measures; auto gives more than 1 to long MuML jobs
  # These decide how numbers are rounded, so changing them trains again.
  precision: auto  # bfloat16 where the hardware has it, else float32
  compile: auto  # where there is a compiler and the job is long enough to repay it

episode: {support: 5, query: 5, notes: 40}  # windows, and notes (3 tokens each) per window
inner: {rate: 0.003, steps: 1}
# Adaptation at test time. By default it is as in training, and changing it trains nothing.
test: {support: null, inner: {rate: null, steps: null}}
baseline_batch: 32
# Add a model of your own as NAME: {source: FILE.py, ...}, and list it under lakh or maestro.
models:
  lstm: {width: 128, depth: 2, dropout: 0.5}
  transformer: {width: 128, depth: 3, dropout: 0.1, heads: 8}

lakh:
  corpus: lakh
  models: []  # besides the paper's
  encoding: muml-lakh
  learning_rate: 0.003
  tasks_per_step: 6
  tasks_per_test_batch: 3
  samples_per_task: 250
  coherence_items: 32  # songs per genre in Figure 3
  figure_task: Jazz  # part of the title of Figure 2's task

maestro:
  corpus: maestro
  models: []
  encoding: muml-maestro
  learning_rate: 0.001
  tasks_per_step: 32
  tasks_per_test_batch: 32
  samples_per_task: 45
  coherence_items: 10  # windows per piece in Figure 5
  figure_task: K. 208

# The audit uses the first seed.
audit:
  dropout_tasks: 300
  adaptation:
    rates: [0.003, 0.03, 0.1, 0.3]
    steps: [1, 3]
    supports: [1, 5, 10]
    validation_tasks: 40
    test_tasks: 160
  authors_baseline_samples: 129
  uncached_tasks: 8
  encoding_steps: 750
  large_batch: 160  # the query windows of one step of MAML on MAESTRO
  sampled_step: 2000  # the authors sampled MAESTRO MAML there, so Table 5 shows it too
  resamples: 2000  # for every bootstrap interval and permutation test

# `snakemake sweep` makes one of Tables 2 to 5 for each combination, such as {inner.rate: [0.003, 0.1]}.
sweep: {target: table4, over: {}}

# Corpora that are exported from music21; see demo.yaml.
bundled: {}
