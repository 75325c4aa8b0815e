"""From estimates to requests that are safe to apply, in the words of Slurm, Nextflow and Snakemake."""
