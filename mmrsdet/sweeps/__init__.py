"""Records, launching and summaries of many training runs, with no torch."""
