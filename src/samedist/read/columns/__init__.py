"""Decides what each column of the original means, and reads any table as those kinds."""
