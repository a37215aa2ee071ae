"""Save the run's plan as a file, and compare a run with it."""
