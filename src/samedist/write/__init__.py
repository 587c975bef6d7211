"""The last stage: the saved forms, the terminal, figures and the report."""
