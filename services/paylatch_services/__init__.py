"""The servers that face agents, people and banks. Private to Paylatch."""
