# snakemake all --workflow-profile slurm
# It needs snakemake-executor-plugin-slurm. Each rule declares its threads, memory, time and GPUs.
executor: slurm
jobs: 50
cores: 50
# A long training job takes as many cores as it can use, which must fit on one node.
max-threads: 8
# Slurm shares out the GPUs, so this machine's own do not limit the jobs.
resources:
  - gpu_jobs=50
latency-wait: 60
rerun-incomplete: true
# Settings and code are in the results' names and in the ledger, so these triggers are not needed.
rerun-triggers: [mtime]
# A token file or checkpoint that was only touched or remade then reruns nothing.
max-checksum-file-size: 100MB
scheduler: greedy
# Training resumes, so a job that ran out of time or was pre-empted loses little.
retries: 2
# Add your site's here, or give them with --default-resources.
default-resources:
  disk_mb: 1000
  # slurm_account: mine
  # slurm_partition: gpu
