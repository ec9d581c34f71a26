"""The write side: sources, chunking, redaction, and commands that become events."""
