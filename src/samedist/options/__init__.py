"""Every option of a run, declared for both Python and the command."""
