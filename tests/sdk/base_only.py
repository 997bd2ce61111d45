"""Runs the code in its first argument as if only `pip install paylatch` had been done."""

import sys
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def closure(name):
    """The distributions that installing `name`, without extras, brings."""
    seen, wanted = set(), [(name, "")]
    while wanted:
        if (item := wanted.pop()) in seen:
            continue
        seen.add(item)
        try:
            needs = map(Requirement, requires(item[0]) or ())
        except PackageNotFoundError:
            continue
        for need in needs:
            if need.marker is None or need.marker.evaluate({"extra": item[1]}):
                wanted += [(canonicalize_name(need.name), extra) for extra in ("", *need.extras)]
    return {name for name, _ in seen}


class OnlyTheBaseInstall:
    def __init__(self):
        base = closure("paylatch")
        self.absent = {
            module
            for module, owners in packages_distributions().items()
            if base.isdisjoint(map(canonicalize_name, owners))
        }

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in self.absent:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


if __name__ == "__main__":
    finder = OnlyTheBaseInstall()
    for loaded in [name for name in sys.modules if name.partition(".")[0] in finder.absent]:
        del sys.modules[loaded]
    sys.meta_path.insert(0, finder)
    exec(sys.argv.pop(1))
