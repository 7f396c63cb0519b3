"""What the rules need beyond Snakemake. Nothing else in the package imports it."""
