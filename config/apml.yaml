# APML at a size for some hours of one CPU core. apml_paper.yaml has the paper's size.
# Override as in `--config 'apml={seeds: [0], sources: [lakh, maestro, essen]}'`.

sources:
  giantmidi: https://github.com/bytedance/GiantMIDI-Piano
  piano_midi_de: https://github.com/cheriell/ClassicalPianoMIDI-dataset
  weimar: https://jazzomat.hfm-weimar.de/download/downloads/wjazzd.db

apml:
  # Published sources, or corpora under `bundled`.
  sources: [lakh, maestro, giantmidi, piano_midi_de, weimar, essen, chorales]
  seeds: [0, 1, 2]  # of everything after pre-training
  tokens_at_once: 100000  # on a GPU; this bounds its memory
  pieces: {least_tokens: 256, most_tokens: 10000}
  tasks:
    chunk: 128
    most_chunks: 64  # on each side of a task
    most_variance: 0.9  # of a style's embeddings, as a share of that of all pieces
    split: {train: 100, validation: 20, test: 30}
    test_styles: [Charlie Parker, RnB, Paul Desmond]  # so that the case studies are of unseen styles
  embedder: {width: 48, dimensions: 32, steps: 3000, batch: 64, descent: {rate: 0.003, warm_up: 0.03, cool_down: 0.7}}
  # Most styles have few pieces, which it would learn by heart without the smoothing and decay.
  classifier: {width: 48, smoothing: 0.1, steps: 3000, batch: 64, descent: {rate: 0.003, warm_up: 0.03, cool_down: 0.7, decay: 1}}

  backbone: {depth: 4, width: 128, heads: 2, feed_forward: 512, reach: 128, dropout: 0}
  core: {hidden: 64, context: 32, mixtures: 4, kl_samples: 1}
  strength: 1.5  # of guidance
  pretraining:
    steps: 8000
    batch: 8
    length: 640
    transpose: 3  # by at most so many semitones
    descent: {rate: 0.003, warm_up: 0.05, cool_down: 0.95, cosine: true, betas: [0.9, 0.98], epsilon: 1.0e-9, decay: 0.05}

  # What is learnt from the training styles. A batch is of chunks in phase 2, and else of tasks.
  training:
    without_meta_learning: {steps: 3000, batch: 32, descent: {rate: 0.006, warm_up: 0.05, cool_down: 0.6}}
    apml: &phase3 {steps: 400, batch: 8, descent: {rate: 0.001, warm_up: 0.1, cool_down: 0.6}}
    maml_music: *phase3
    without_core: *phase3
    apml_second_order: *phase3
    maml_music_second_order: *phase3
    reptile: {steps: 400, batch: 4, descent: {rate: 1.0, cool_down: 1.0, betas: null}}
    popmag: &encoder {steps: 1000, batch: 8, descent: {rate: 0.002, warm_up: 0.05, cool_down: 0.6}}
    groove2groove: *encoder

  # How each method takes on a style.
  methods:
    music_transformer: {window: 512}
    popmag: {size: 256}
    stylus: {strength: 0.5}
    groove2groove: {size: 256, kl_weight: 0.1}
    cyclegan: {rate: 0.0001, steps: 5, cycle_weight: 10}
    maml_music: {rate: 0.3, steps: 5}
    reptile: {rate: 0.05, steps: 5}
    fine_tuning: {rate: 0.0001, steps: 100}
    in_context: {prompt: 510}
    prompt_tuning: {rate: 0.02, steps: 50, prompt: 20}
    apml: {rate: 0.01, steps: 5}
    without_core: {rate: 0.3, steps: 5}
    without_meta_learning: {rate: 0.01, steps: 5, free_energy_weight: 0.5}
    apml_second_order: {rate: 0.01, steps: 5}
    maml_music_second_order: {rate: 0.3, steps: 5}
    apml_equation5: {rate: 0.01, steps: 5, beta: 0.03, candidates: 4}
    oracle: {rate: 0.001, steps: 150}
    unadapted: {}
  # A method with a `rate` is tested at whichever of these multiples has the best validation NLL.
  # If that is the least or the greatest, values beyond it are tried too.
  rate_multiples: [0.3, 1, 3]

  writing: {samples: 32, length: 128, top_p: 0.95}  # per task
  strengths: [0, 0.5, 1, 1.5, 2, 3]  # the guidance sweep
  noise: 0.2  # the share of the support's notes that the noise test moves
  # A source is the first piece whose "style: title" matches. Where a run lacks it or the target,
  # another stands in, and the figure's table says so.
  cases:
    figure3: {source: "chorales", target: Charlie Parker}
    figure6: {source: "Beethoven: mond_1", target: RnB}
    figure7: {source: "Deutschland", target: Paul Desmond}

bundled:
  chorales:
    songs_per_task: 30
    splits: {train: [bach/bwv3*.mxl]}
