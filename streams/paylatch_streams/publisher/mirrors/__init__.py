"""Copies of the `settlements` topic, in forms that ordinary tools read.

Each is copied partition by partition, with a consumer group and transactions of its own. So a
mirror needs no state, and one that is late, stuck or switched off holds up no other topic.
"""
