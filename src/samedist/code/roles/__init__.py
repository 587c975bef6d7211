"""Settles the roles that take the whole table to see: keys, the entity and private labels."""
