"""The fourth stage: turns counts into metrics, and into findings that have no words yet."""
