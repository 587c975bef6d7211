"""The version of samedist. It lies here so that every layer can read it."""

__version__ = "0.6.0"
