"""The `edrnet` command: one thin module for each subcommand."""
