"""`broken`: the rules that the original keeps, and the candidates' rows that break them.

`learning` finds the rules, with a module for each kind. `declared` compiles those of `--rule`.
`checking` counts and tests the rows that break them. docs/reference/rules.md defines them.
"""
