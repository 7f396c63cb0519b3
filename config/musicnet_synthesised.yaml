# A stand-in for about seven hours of one CPU core: `snakemake musicnet --configfile` this file.

musicnet:
  audio: synthesised
  bases: [own]
  models:
    model1: {base_steps: 12000, steps: 2000}
    model2: {base_steps: 300000}  # its other runs have the paper's steps
    model3: {base_steps: 12000, steps: 1500}
    model4: {base_steps: 24000, steps: 2000}
    model5: {base_steps: 2000, steps: 500, filters_from: model4}  # a step takes seconds
