"""`copied`: rows and identifiers that are real, beyond chance.

docs/reference/copies.md has the method.
"""
