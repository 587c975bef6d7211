"""Gives a candidate's rows back, as a file or a frame, with each cell as it was read."""

from samedist.write.cleaned.files import SUFFIXES, save_rows
from samedist.write.cleaned.frames import as_given
from samedist.write.cleaned.mending import with_values

__all__ = ["SUFFIXES", "as_given", "save_rows", "with_values"]
