"""Questions about facts."""
