# Our own model and its rivals. Override as in `--config 'generator={steps: 2000}'`.

# A folder with one folder of MIDI files per style, to use instead of the published data sets.
collection: null

# The leaderboard reads the recorded rows whose settings and code are the same. true makes them anew.
remeasure: false

leaderboard:
  encoding: muml-maestro  # of MAESTRO; a collection is always `faithful`
  # Every method's budget, unless it has its own: steps, and episodes in each.
  steps: 8000
  batch: 8
  descent: &muon {rate: 0.006, matrix_rate: 0.02, warm_up: 0.02, cool_down: 0.8, betas: [0.9, 0.98]}
  validation_episodes: 48  # on which `choices` are made
  test_episodes: 352
  shots: [1, 2, 5, 9]  # support windows, for the curve of gains
  style_windows: 20  # written, and real ones to compare them with, per test task
  methods:
    no_adaptation: {source: baseline, weights_of: baseline, settings: {steps: 0}}
    baseline: &fine_tuning
      source: baseline
      settings: {network: encore, heads: 4, depth: 4, transpose: 3, rate: 0.1, steps: 1}
      choices: &grid {steps: [0, 1, 3, 10, 30], rate: [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
    fomaml: {<<: *fine_tuning, source: fomaml}
    maml: {<<: *fine_tuning, source: maml}
    reptile: {<<: *fine_tuning, source: reptile}
    encore: {source: encore, settings: {heads: 4, depth: 4, transpose: 3}}
    encore_tuned: {source: encore_tuned, weights_of: encore, choices: *grid}
    # The recorded replication's models, as they are. They are left out on other music.
    muml_maml: &reference
      source: baseline
      recorded: maestro-maml-transformer
      settings: {width: 128, depth: 3, heads: 8}
      choices: *grid
    muml_baseline: {<<: *reference, recorded: maestro-baseline-transformer}

# The weights behind `encore generate` and `encore score`.
generator:
  network: {heads: 4, depth: 6}
  steps: 7500
  batch: 12  # rows
  notes: 640  # in a row
  # How often each source is drawn; 0 leaves it out. `plain` is all of them as `encore score` reads them.
  mix: {lakh: 0.35, piano: 0.14, maestro: 0.13, dances: 0.12, essen: 0.07, chorales: 0.05, plain: 0.14}
  descent: *muon
  # On a collection, these replace the above.
  fine_tuning:
    start: null  # a file of weights to start from, instead of the packaged ones
    steps: 300
    descent: {rate: 0.001, matrix_rate: 0.002, warm_up: 0.1, cool_down: 0.8, betas: [0.9, 0.98]}
  test_files: 200  # scored with and without examples
  test_pieces: 30  # written in each style
  test_notes: 2000  # in such a piece, by weights that know no bars
