"""The root of every failure whose message is written for the person who met it."""


class PaylatchError(Exception):
    pass
