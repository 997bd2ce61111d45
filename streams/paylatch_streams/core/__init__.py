"""The pure core: no clock, socket or random source.

`decide` judges a command and returns events; `evolve` applies an event without judging it again.
The live ledger, the views and the auditor's replay all run this code.
"""
