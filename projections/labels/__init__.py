"""Room, hall, people and projects of a text, derived by rules."""

# Raise it with any change to the rules, so that stored labels are derived again.
RULES_VERSION = 2
