"""Questions to a finished cache. Runs in users' own environments too: Python 3.10, without Snakemake or pydantic."""
