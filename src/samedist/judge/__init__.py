"""The fifth stage: verdicts, ranks, gates and summaries of replicates."""
