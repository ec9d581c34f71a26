"""Mining: walks paths, and appends what the log does not hold yet."""
