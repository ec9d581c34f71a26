"""The rules behind `projections.labels`."""
