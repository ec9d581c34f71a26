"""Exchanges events and vectors with a remote: a folder or S3-compatible storage."""
