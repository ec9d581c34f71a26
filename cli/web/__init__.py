"""`mnemolog serve`: MCP over HTTP, and the web page."""
