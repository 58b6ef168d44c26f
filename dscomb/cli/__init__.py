"""The `dscomb` command: argument parsing and printing."""
