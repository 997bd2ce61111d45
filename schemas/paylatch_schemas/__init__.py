"""The formats that Paylatch stores and exchanges. Private: rely on the formats, not these names."""
