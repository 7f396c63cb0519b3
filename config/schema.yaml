$schema: https://json-schema.org/draft/2020-12/schema
description: The settings of muml.yaml, fewshot.yaml, musicnet.yaml and apml.yaml, after any overrides.
additionalProperties: false
properties:
  data: {type: string, minLength: 1}
  sources:
    type: object
    additionalProperties: false
    properties:
      lakh: {type: string}
      maestro: {type: string}
      giantmidi: {type: string}
      piano_midi_de: {type: string}
      weimar: {type: string}
      musicnet: {type: string}
      musicnet_weights: {type: [string, "null"]}
  run: {type: [string, "null"], pattern: "^(?!results$)\\w[\\w.-]*$"}
  device: {enum: [auto, cpu, cuda]}
  weights: {enum: [train, recorded]}
  accept_other_code: {type: boolean}
  engine: {enum: [fast, higher]}
  strict: {type: boolean}
  node: {type: array, minItems: 1, items: {enum: [muml, apml, leaderboard, generator]}}
  seeds: &seeds {type: array, minItems: 1, uniqueItems: true, items: &seed {type: integer, minimum: 0}}
  steps: &count {type: integer, minimum: 1}
  seeds_for: {type: object, additionalProperties: *seeds}
  steps_for: {type: object, additionalProperties: *count}
  test_batches: &several {type: integer, minimum: 2}
  test_batches_for:
    type: object
    propertyNames: {enum: [lakh, maestro]}
    additionalProperties: *several
  test_seed: *seed
  validate_every: *count
  compute:
    type: object
    additionalProperties: false
    properties:
      threads: {type: [integer, string], minimum: 1, pattern: "^(auto|[1-9][0-9]*)$"}
      precision: {enum: [auto, float32, bfloat16]}
      compile: {enum: [auto, true, false]}
  episode:
    type: object
    additionalProperties: false
    properties: {support: *count, query: *count, notes: *several}
  inner:
    type: object
    additionalProperties: false
    properties: {rate: &rate {type: number, exclusiveMinimum: 0}, steps: *count}
  test:
    type: object
    additionalProperties: false
    properties:
      support: {type: [integer, "null"], minimum: 1, maximum: 1000}
      inner:
        type: object
        additionalProperties: false
        properties:
          rate: {type: [number, "null"], exclusiveMinimum: 0}
          steps: {type: [integer, "null"], minimum: 1}
  sweep:
    type: object
    additionalProperties: false
    properties:
      target: {enum: [table2, table3, table4, table5]}
      over:
        type: object
        propertyNames:
          pattern: "^(steps|test|episode|inner|baseline_batch|models|engine|compute|(lakh|maestro)\\.(?!models))"
        additionalProperties: {type: array, minItems: 1, uniqueItems: true}
  baseline_batch: *count
  models:
    type: object
    propertyNames: {pattern: "^[a-z][a-z0-9_]*$"}
    additionalProperties:
      type: object
      required: [source]
      properties: {source: {type: string, pattern: "\\.py$"}}
      additionalProperties: true
    properties:
      lstm:
        type: object
        additionalProperties: false
        properties:
          width: *count
          depth: *count
          dropout: &dropout {type: number, minimum: 0, maximum: 0.99}
      transformer:
        type: object
        additionalProperties: false
        properties:
          width: {type: integer, minimum: 2, multipleOf: 2}
          depth: *count
          dropout: *dropout
          heads: *count
  lakh: &experiment
    type: object
    additionalProperties: false
    properties:
      corpus: {type: string, pattern: "^[a-z]+$"}
      models: {type: array, items: {type: string}}
      encoding: {enum: [sixteenth, muml-lakh, muml-maestro]}
      learning_rate: *rate
      tasks_per_step: *count
      tasks_per_test_batch: *count
      samples_per_task: {type: integer, minimum: 3}
      coherence_items: *several
      figure_task: {type: string}
  maestro: *experiment
  audit:
    type: object
    additionalProperties: false
    properties:
      dropout_tasks: *count
      adaptation:
        type: object
        additionalProperties: false
        properties:
          rates: {type: array, minItems: 1, items: *rate}
          steps: &counts {type: array, minItems: 1, items: *count}
          supports: *counts
          validation_tasks: *count
          test_tasks: *count
      authors_baseline_samples: *count
      uncached_tasks: *several
      encoding_steps: *count
      large_batch: *count
      sampled_step: *count
      resamples: {type: integer, minimum: 100}
  bundled:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [songs_per_task, splits]
      properties:
        songs_per_task: *count
        splits:
          type: object
          propertyNames: {enum: [train, validation, test]}
          additionalProperties: {type: array, items: {type: string}}
  collection: {type: [string, "null"], minLength: 1}
  remeasure: {type: boolean}
  leaderboard:
    type: object
    additionalProperties: false
    properties:
      encoding: {enum: [sixteenth, muml-lakh, muml-maestro, faithful]}
      steps: *count
      batch: *count
      descent: &descent
        type: object
        additionalProperties: false
        required: [rate]
        properties:
          rate: *rate
          matrix_rate: {type: number, minimum: 0}
          warm_up: &share {type: number, minimum: 0, maximum: 1}
          cool_down: *share
          cosine: {type: boolean}
          epsilon: *rate
          decay: &weight {type: number, minimum: 0}
          betas: {type: [array, "null"], minItems: 2, maxItems: 2, items: {type: number, minimum: 0, exclusiveMaximum: 1}}
      validation_episodes: *count
      test_episodes: *several
      shots: {type: array, items: *count}
      style_windows: *several
      methods:
        type: object
        propertyNames: {pattern: "^[A-Za-z][A-Za-z0-9_]*$"}
        additionalProperties:
          type: [object, "null"]
          additionalProperties: false
          required: [source]
          properties:
            source: {type: string}
            settings: {type: object, additionalProperties: true}
            choices: {type: object, additionalProperties: {type: array, minItems: 1, items: true}}
            weights_of: {type: string}
            recorded: {enum: [maestro-maml-transformer, maestro-baseline-transformer]}
            steps: *count
            batch: *count
            descent: *descent
  generator:
    type: object
    additionalProperties: false
    properties:
      network:
        type: object
        additionalProperties: false
        properties: {heads: *count, depth: *count}
      steps: *count
      batch: *count
      notes: {type: integer, minimum: 32}
      mix:
        type: object
        propertyNames: {enum: [lakh, piano, maestro, dances, essen, chorales, plain]}
        additionalProperties: {type: number, minimum: 0}
      descent: *descent
      fine_tuning:
        type: object
        additionalProperties: false
        properties: {start: {type: [string, "null"]}, steps: *count, descent: *descent}
      test_files: *several
      test_pieces: *count
      test_notes: {type: integer, minimum: 64}
  musicnet:
    type: object
    additionalProperties: false
    properties:
      audio: {type: string, pattern: "^[a-z]+$"}
      composers: {type: array, minItems: 1, uniqueItems: true, items: {type: string, pattern: "^[A-Za-z]+$"}}
      bases: {type: array, minItems: 1, uniqueItems: true, items: {enum: [published, own]}}
      run: {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 1, maximum: 5}}
      windows_per_recording: *count
      equal_batch: *count
      test_windows: *count
      threshold_windows: *count
      models:
        type: object
        propertyNames: {enum: [model1, model2, model3, model4, model5]}
        additionalProperties:
          type: object
          additionalProperties: false
          properties: {base_steps: *count, steps: *count, fresh_rate: *rate, resumed_rate: *rate, filters_from: {enum: [model4]}}
  apml:
    <<: &closed {type: object, additionalProperties: false}
    properties:
      sources: {type: array, minItems: 1, uniqueItems: true, items: {type: string}}
      seeds: *seeds
      tokens_at_once: *count
      pieces: {<<: *closed, properties: {least_tokens: *count, most_tokens: *count}}
      tasks:
        <<: *closed
        properties:
          chunk: *count
          most_chunks: {type: integer, minimum: 10}
          most_variance: *rate
          split: {<<: *closed, properties: {train: *count, validation: *count, test: *count}}
          test_styles: {type: array, items: {type: string}}
      embedder:
        <<: *closed
        properties: {width: *count, dimensions: *several, steps: *count, batch: *several, descent: *descent}
      classifier:
        <<: *closed
        properties: {width: *count, smoothing: *share, steps: *count, batch: *count, descent: *descent}
      backbone:
        <<: *closed
        properties: {depth: *count, width: *count, heads: *count, feed_forward: *count, reach: *count, dropout: *dropout}
      core: {<<: *closed, properties: {hidden: *count, context: *several, mixtures: *count, kl_samples: *count}}
      strength: *weight
      pretraining:
        <<: *closed
        properties: {steps: *count, batch: *count, length: *count, transpose: {type: integer, minimum: 0}, descent: *descent}
      training:
        type: object
        propertyNames: {enum: [without_meta_learning, apml, maml_music, without_core, apml_second_order, maml_music_second_order, reptile, popmag, groove2groove]}
        additionalProperties: {<<: *closed, properties: {steps: *count, batch: *count, descent: *descent}}
      methods:
        <<: *closed
        properties:
          music_transformer: {<<: *closed, properties: {window: *count}}
          popmag: {<<: *closed, properties: {size: *count}}
          stylus: {<<: *closed, properties: {strength: *share}}
          groove2groove: {<<: *closed, properties: {size: *count, kl_weight: *weight}}
          cyclegan: {<<: *closed, properties: {rate: *rate, steps: *count, cycle_weight: *weight}}
          maml_music: &descending {<<: *closed, properties: {rate: *rate, steps: *count}}
          reptile: *descending
          fine_tuning: *descending
          in_context: {<<: *closed, properties: {prompt: *count}}
          prompt_tuning: {<<: *closed, properties: {rate: *rate, steps: *count, prompt: *count}}
          apml: *descending
          without_core: *descending
          without_meta_learning: {<<: *closed, properties: {rate: *rate, steps: *count, free_energy_weight: *weight}}
          apml_second_order: *descending
          maml_music_second_order: *descending
          apml_equation5: {<<: *closed, properties: {rate: *rate, steps: *count, beta: *rate, candidates: *several}}
          oracle: *descending
          unadapted: *closed
      rate_multiples: {type: array, minItems: 1, items: *rate}
      writing:
        <<: *closed
        properties:
          samples: *several
          length: {type: integer, minimum: 40}
          top_p: {type: number, exclusiveMinimum: 0, maximum: 1}
      strengths: {type: array, uniqueItems: true, items: *weight}
      noise: *share
      cases:
        type: object
        propertyNames: {enum: [figure3, figure6, figure7]}
        additionalProperties: {<<: *closed, properties: {source: {type: string}, target: {type: string}}}
