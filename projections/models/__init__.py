"""Embedding, reranking and chat models: local ONNX files, or an endpoint that the user names."""
