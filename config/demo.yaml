# Laid over muml.yaml for `snakemake demo`: small models, on music that ships inside music21.

steps: 200
test_batches: 20
validate_every: 100
episode: {support: 3, query: 3, notes: 12}
baseline_batch: 16
models:
  lstm: {width: 48}
  transformer: {width: 48, depth: 2, heads: 4}

lakh:
  corpus: collections
  learning_rate: 0.005
  tasks_per_step: 4
  tasks_per_test_batch: 2
  samples_per_task: 24
  coherence_items: 12
  figure_task: airdsAirs

maestro:
  corpus: works
  learning_rate: 0.005
  tasks_per_step: 4
  tasks_per_test_batch: 4
  samples_per_task: 12
  coherence_items: 6
  figure_task: Credo_10

audit:
  dropout_tasks: 20
  adaptation: {rates: [0.003, 0.1], steps: [1, 2], supports: [1, 3], validation_tasks: 6, test_tasks: 20}
  authors_baseline_samples: 20
  uncached_tasks: 3
  encoding_steps: 30
  large_batch: 32
  sampled_step: 30
  resamples: 200

musicnet:
  audio: composers
  composers: [bach, palestrina, monteverdi]
  bases: [own]
  windows_per_recording: 16
  test_windows: 1500
  run: [2]
  models: {model2: {base_steps: 1500, steps: 300}}

apml:
  sources: [collections]
  seeds: [0]
  pieces: {least_tokens: 48}
  tasks: {chunk: 48, most_chunks: 16, most_variance: 2, split: {train: 4, validation: 1, test: 2}, test_styles: [bach (collections), airdsAirs (collections)]}
  embedder: {width: 16, dimensions: 4, steps: 150, batch: 32}
  classifier: {width: 16, steps: 150, batch: 32}
  backbone: {depth: 2, width: 48, heads: 2, feed_forward: 96, reach: 32, dropout: 0}
  core: {hidden: 16, context: 8, mixtures: 2}
  pretraining: {steps: 400, batch: 8, length: 128, descent: {rate: 0.008}}
  training:
    without_meta_learning: {steps: 60, batch: 16}
    apml: &few {steps: 6, batch: 4}
    maml_music: *few
    without_core: *few
    apml_second_order: &one {steps: 1, batch: 2}
    maml_music_second_order: *one
    reptile: *few
    popmag: {steps: 20, batch: 4}
    groove2groove: {steps: 20, batch: 4}
  methods:
    music_transformer: {window: 64}
    popmag: {size: 16}
    groove2groove: {size: 16}
    cyclegan: {rate: 0.0003, steps: 3}
    fine_tuning: {rate: 0.001, steps: 10}
    oracle: {rate: 0.003, steps: 20}
    apml_equation5: {candidates: 2}
    in_context: {prompt: 80}
    prompt_tuning: {steps: 10}
  rate_multiples: [1]
  writing: {samples: 8, length: 48}
  strengths: [0, 1.5, 3]
  cases:
    figure3: {source: bach, target: airdsAirs (collections)}
    figure6: {source: palestrina, target: airdsAirs (collections)}
    figure7: {source: essenFolksong, target: bach (collections)}

# Each pattern is one task, and its songs are the first scores that match.
bundled:
  composers:
    songs_per_task: 6
    splits:
      train: [bach/bwv2*.mxl, palestrina/Benedictus_0*.krn, monteverdi/madrigal.3.*.mxl]
  collections:
    songs_per_task: 30
    splits:
      train: [bach/bwv2*.mxl, essenFolksong/ballad30.abc, ryansMammoth/B*.abc, oneills1850/0001-0050.abc]
      validation: [miscFolk/northumbrianminstrelsyopus.abc]
      test: [airdsAirs/book1.abc, palestrina/Benedictus_0*.krn]
  works:
    songs_per_task: 1
    splits:
      train:
        - palestrina/Credo_00.krn
        - palestrina/Credo_02_a.krn
        - palestrina/Credo_03_a.krn
        - palestrina/Credo_04_a.krn
        - palestrina/Credo_05_a.krn
        - palestrina/Credo_07_a.krn
        - monteverdi/madrigal.3.1.mxl
        - monteverdi/madrigal.3.10.mxl
        - haydn/opus1no1/movement1.mxl
        - haydn/opus1no1/movement3.mxl
        - mozart/k155/movement1.mxl
        - mozart/k155/movement2.mxl
        - mozart/k155/movement3.mxl
        - beethoven/opus18no1/movement3.krn
        - schumann_clara/polonaise_op1n1.mxl
        - bach/bwv1.6.mxl
      validation: [palestrina/Credo_08_a.krn, mozart/k80/movement3.mxl]
      test:
        - palestrina/Credo_10_a.krn
        - palestrina/Credo_09_a.krn
        - monteverdi/madrigal.3.11.mxl
        - mozart/k156/movement1.mxl
        - schumann_clara/polonaise_op1n2.mxl
