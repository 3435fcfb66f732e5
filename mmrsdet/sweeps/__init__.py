"""Many training runs: their plan, jobs, records and summary."""
