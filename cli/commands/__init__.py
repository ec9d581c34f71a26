"""One module per command, named after its verb."""
