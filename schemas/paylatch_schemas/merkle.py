"""RFC 6962 Merkle trees. An account's leaves are the 32 bytes of each entry's hash, in order."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Final

EMPTY_ROOT: Final = sha256(b"").digest()

# The root of the 2**height leaves from `start`, which is a multiple of their number.
Subtrees = Callable[[int, int], bytes]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """A growing tree, kept as the roots of its full subtrees: one for each bit of its size."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size, self.peaks = size, list(peaks)

    def append(self, leaf: bytes) -> None:
        node, size = leaf_hash(leaf), self.size
        while size & 1:
            node, size = node_hash(self.peaks.pop(), node), size >> 1
        self.peaks.append(node)
        self.size += 1

    @property
    def root(self) -> bytes:
        *others, node = self.peaks or [EMPTY_ROOT]
        for peak in reversed(others):
            node = node_hash(peak, node)
        return node


def subtrees_of(leaves: Sequence[bytes]) -> Subtrees:
    def subtree(start: int, height: int) -> bytes:
        frontier = Frontier()
        for leaf in leaves[start : start + (1 << height)]:
            frontier.append(leaf)
        return frontier.root

    return subtree


def _split(start: int, end: int) -> int:
    """After the largest power of two that is below the number of leaves."""
    return start + (1 << (end - start - 1).bit_length() - 1)


def root_of(subtrees: Subtrees, end: int, start: int = 0) -> bytes:
    count = end - start
    if count & (count - 1) == 0:
        return subtrees(start, count.bit_length() - 1) if count else EMPTY_ROOT
    middle = _split(start, end)
    return node_hash(root_of(subtrees, middle, start), root_of(subtrees, end, middle))


def _descend(index: int, size: int, *, to_leaf: bool) -> tuple[int, list[tuple[int, int]]]:
    """Walks down to leaf `index`, or else to the first subtree that ends with it.

    Gives where that subtree starts, and the siblings on the way as ranges, the lowest first.
    """
    start, end, siblings = 0, size, []
    while end - start > 1 and (to_leaf or end != index + 1):
        middle = _split(start, end)
        if index < middle:
            siblings.append((middle, end))
            end = middle
        else:
            siblings.append((start, middle))
            start = middle
    return start, siblings[::-1]


def inclusion_proof(subtrees: Subtrees, index: int, size: int) -> list[bytes]:
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} has no leaf {index}")
    _, siblings = _descend(index, size, to_leaf=True)
    return [root_of(subtrees, end, start) for start, end in siblings]


def proves_inclusion(
    proof: Sequence[bytes], hashed_leaf: bytes, index: int, size: int, root: bytes
) -> bool:
    if not 0 <= index < size or len(hashed_leaf) != len(EMPTY_ROOT):
        return False
    _, siblings = _descend(index, size, to_leaf=True)
    node = hashed_leaf
    for (start, _), sibling in zip(siblings, proof, strict=False):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    return len(proof) == len(siblings) and node == root


def consistency_proof(subtrees: Subtrees, old_size: int, size: int) -> list[bytes]:
    if not 0 < old_size <= size:
        raise ValueError(f"a tree of {size} did not grow from one of {old_size}")
    first, siblings = _descend(old_size - 1, size, to_leaf=False)
    # Where the old tree is one full subtree, the verifier has its root already.
    ranges = [(first, old_size), *siblings] if first else siblings
    return [root_of(subtrees, end, start) for start, end in ranges]


def proves_consistency(
    proof: Sequence[bytes], old_size: int, old_root: bytes, size: int, root: bytes
) -> bool:
    if not 0 < old_size <= size:
        return False
    first, siblings = _descend(old_size - 1, size, to_leaf=False)
    hashes = list(proof) if first else [old_root, *proof]
    if len(hashes) != len(siblings) + 1:
        return False
    old = new = hashes[0]
    for (start, _), sibling in zip(siblings, hashes[1:], strict=True):
        if start >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    return (old, new) == (old_root, root)
