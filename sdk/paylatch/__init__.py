"""The Paylatch command line and offline verifier. No Python name in here is public yet."""
