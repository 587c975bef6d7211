"""One study for each command: what it does with every candidate, and with all of them."""
