"""State derived from the log. All of it can be deleted and rebuilt."""
