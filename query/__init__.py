"""The read side: search, facts, tunnels, SQL and wake-up."""
