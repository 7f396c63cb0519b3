# Per-composer fine-tuning on MusicNet, at the paper's scale.

sources:
  musicnet: https://zenodo.org/records/5120004/files
  # Null is Thickstun et al.'s repository, at the commit that replication/musicnet/published.py pins.
  musicnet_weights: null

musicnet:
  audio: official  # or synthesised, from MusicNetEM's MIDI files; or a corpus under `bundled`
  composers: [Beethoven, Bach, Schubert, Brahms, Mozart, Cambini, Dvorak, Faure, Ravel, Haydn]
  # What fine-tuning starts from. The first fills the tables. The published weights were trained
  # on nearly every test recording and our own on none, so the second gives the corrected figure.
  bases: [published, own]
  windows_per_recording: 1  # in a batch
  equal_batch: 16  # windows, in the experiments that give every composer the same
  test_windows: 7500  # per test recording
  threshold_windows: 50  # per training recording
  run: [1, 2, 3, 4, 5]  # which models
  # `base_steps` are for our own base. Model 5's may take `filters_from: model4`.
  models:
    model1: {base_steps: 500000, steps: 50000, fresh_rate: 0.01, resumed_rate: 0.000625}
    model2: {base_steps: 500000, steps: 50000, fresh_rate: 0.01, resumed_rate: 0.000625}
    model3: {base_steps: 500000, steps: 50000, fresh_rate: 0.001, resumed_rate: 0.0005}
    model4: {base_steps: 500000, steps: 10000, fresh_rate: 0.001, resumed_rate: 0.0005}
    model5: {base_steps: 100000, steps: 1000, fresh_rate: 0.01, resumed_rate: 0.000078125}
