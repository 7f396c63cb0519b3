# snakemake all --workflow-profile slurm
# It needs snakemake-executor-plugin-slurm. Each rule declares its threads, memory, time and GPUs.
executor: slurm
jobs: 50
cores: 50
latency-wait: 60
rerun-incomplete: true
# An upgrade must not throw away hours of training, so new code or packages rerun nothing.
rerun-triggers: [mtime, params, input]
scheduler: greedy
# Training resumes, so a job that ran out of time or was pre-empted loses little.
retries: 2
# Add your site's here, or give them with --default-resources.
default-resources:
  disk_mb: 1000
  # slurm_account: mine
  # slurm_partition: gpu
