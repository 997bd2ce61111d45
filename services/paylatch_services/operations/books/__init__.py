"""Bank statements, the days that they cover, and the books that are drawn up from them."""
