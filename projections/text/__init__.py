"""The Tantivy BM25 index."""
