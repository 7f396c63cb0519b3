# A stand-in for 90 minutes of one CPU core: `snakemake musicnet --configfile` this file.

musicnet:
  audio: synthesised
  bases: [own]
  run: [1, 2, 3, 4]  # for Model 5, one step on all recordings takes seconds
  models:
    model1: {base_steps: 12000, steps: 2000}
    model2: {base_steps: 30000, steps: 6000}
    model3: {base_steps: 12000, steps: 1500}
    model4: {base_steps: 12000, steps: 2000}
