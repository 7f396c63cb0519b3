cores: all
# A killed job resumes from its own state, so its half-made outputs can always be redone.
rerun-incomplete: true
# Settings and code are in the results' names and in the ledger, so these triggers are not needed.
rerun-triggers: [mtime]
# A token file or checkpoint that was only touched or remade then reruns nothing.
max-checksum-file-size: 100MB
# The default scheduler starts a solver for every job.
scheduler: greedy
