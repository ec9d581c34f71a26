"""The memory stack: wake-up, recall of a room, recall for a prompt, and shorthand."""
