"""The report of verify.yml, and the summary of a run."""
