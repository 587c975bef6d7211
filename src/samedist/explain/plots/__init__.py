"""Turns counts into the plots that a result keeps."""
