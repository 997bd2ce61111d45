"""Buying over HTTP 402: a chain and its node, the wallet's rail, sellers and gateways."""
