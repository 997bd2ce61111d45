"""`paylatch drill --purchases`: buying over HTTP 402, judged by a real chain."""
