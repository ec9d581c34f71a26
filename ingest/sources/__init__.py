"""One module per transcript format, each yielding plain records."""
