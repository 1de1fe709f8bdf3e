"""`edrnet-rt` as release 0.1.0 had it. Stored models and checkpoints depend on every detail here."""
