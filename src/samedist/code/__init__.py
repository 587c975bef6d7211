"""The second stage: turns tables into numbers on the original's grids, with each row's ids."""
