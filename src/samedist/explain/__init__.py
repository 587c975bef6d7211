"""The sixth stage: turns findings, verdicts and counts into sentences and plots."""
