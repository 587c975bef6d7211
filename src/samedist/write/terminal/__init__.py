"""The terminal view, in 80 columns."""

from samedist.write.terminal.view import as_text, show

__all__ = ["as_text", "show"]
