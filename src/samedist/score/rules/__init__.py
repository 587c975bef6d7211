"""`broken`: the rules that the original keeps, and the candidates' rows that break them.

`learning` finds the rules, with a module for each kind. `declared` compiles those of `--rule`.
`family` checks them all, and judges what it counts. docs/rules.md defines them.
"""
