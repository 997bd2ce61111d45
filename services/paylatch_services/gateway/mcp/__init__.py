"""MCP at `/mcp`: the agent's part of the API, as tools."""
