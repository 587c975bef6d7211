"""The first stage: opens files and frames as Arrow columns, and decides what each column holds."""
