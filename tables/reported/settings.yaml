# What the paper's numbers were measured with, by its text or its released code. A run is compared
# with the paper only where its settings equal these.
steps: 15000
test_batches: 1000
episode: {support: 5, query: 5, notes: 40}
inner: {rate: 0.003, steps: 1}
baseline_batch: 32
sampled_step: 2000  # of MAESTRO MAML
models:
  lstm: {width: 128, depth: 2, dropout: 0.5}
  transformer: {width: 128, depth: 3, dropout: 0.1, heads: 8}
lakh:
  corpus: lakh
  encoding: muml-lakh
  learning_rate: 0.003
  tasks_per_step: 6
  tasks_per_test_batch: 3
  samples_per_task: 250
  coherence_items: 32
maestro:
  corpus: maestro
  encoding: muml-maestro
  learning_rate: 0.001
  tasks_per_step: 32
  tasks_per_test_batch: 32
  samples_per_task: 45
  coherence_items: 10
