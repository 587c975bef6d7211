"""The families that need a holdout: risks, a detector and usefulness.

See docs/reference/audit.md.
"""
