"""Front ends: commands, MCP server, hooks and web page."""
