"""Gives a candidate's rows back, as a file or a frame, with each cell as it was read."""

from samedist.write.cleaned.files import SUFFIXES, save_rows
from samedist.write.cleaned.frames import as_given
from samedist.write.cleaned.mending import with_values
from samedist.write.cleaned.statistical import own_suffixes, save_as_stored

__all__ = ["SUFFIXES", "as_given", "own_suffixes", "save_as_stored", "save_rows", "with_values"]
