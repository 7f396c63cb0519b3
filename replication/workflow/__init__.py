"""Settings, jobs, and running them under Snakemake or on a bare node."""
