"""SQL over four views of the store, in a process of its own."""
