"""The Paylatch command line and offline verifier."""
