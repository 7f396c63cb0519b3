cores: all
# One job cannot fill a GPU with models this small, so several share it.
resources:
  - gpu_jobs=4
# A killed job resumes from its own state, so its half-made outputs can always be redone.
rerun-incomplete: true
# An upgrade must not throw away hours of training, so new code or packages rerun nothing.
rerun-triggers: [mtime, params, input]
# The default scheduler starts a solver for every job.
scheduler: greedy
