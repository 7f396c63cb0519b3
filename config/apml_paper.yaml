# APML at the size of the paper's Table 5 and appendix F: `snakemake apml --configfile` this file.
# The paper gives few numbers of steps. Those marked are our guesses.

apml:
  seeds: [0, 1, 2, 3, 4]
  tokens_at_once: 4096
  tasks: {chunk: 2048}
  backbone: {depth: 24, width: 1024, heads: 16, feed_forward: 4096, reach: 512, dropout: 0.1}
  core: {hidden: 256, context: 128, mixtures: 8}
  pretraining:
    steps: 160000  # a guess, of which the paper's 16,000 warm up
    batch: 64
    length: 2048
    transpose: 0
    descent: {rate: 0.0003, warm_up: 0.1, cool_down: 0.9}
  training:  # all steps, and the baselines' rates, are guesses
    without_meta_learning: {steps: 20000, batch: 32, descent: {rate: 0.0001, warm_up: 0, cool_down: 0}}
    apml: &phase3 {steps: 5000, batch: 16, descent: {rate: 0.00001, warm_up: 0, cool_down: 0}}
    maml_music: *phase3
    without_core: *phase3
    apml_second_order: *phase3
    maml_music_second_order: *phase3
    reptile: {steps: 5000, batch: 16}
    popmag: &encoder {steps: 5000, batch: 16, descent: {rate: 0.0001}}
    groove2groove: *encoder
  methods:
    cyclegan: {rate: 0.00001, steps: 100}  # guesses
    maml_music: {rate: 0.001}
    reptile: {rate: 0.001}
    fine_tuning: {rate: 0.00001, steps: 1000}
    in_context: {prompt: 1024}
    prompt_tuning: {rate: 0.0001, steps: 1000}  # the steps are a guess
    apml: {rate: 0.001}
    without_core: {rate: 0.001}
    apml_second_order: {rate: 0.001}
    maml_music_second_order: {rate: 0.001}
    apml_equation5: {rate: 0.001}
    without_meta_learning: {rate: 0.001}
  rate_multiples: [1]
  writing: {samples: 20, length: 256}
