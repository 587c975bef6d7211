"""What a run's result holds: its metrics, scores, findings and plots."""
