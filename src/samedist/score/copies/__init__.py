"""`copied`: rows and identifiers that are real, beyond chance. docs/copies.md has the method."""
