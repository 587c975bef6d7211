"""Opens files, frames and arrays as tables of untyped Arrow columns."""
