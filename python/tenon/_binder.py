"""Has Python itself match arguments to the parameters of the extension's functions."""

import re


def make_binder(name: str, parameters: str) -> tuple[object, int]:
    """A function with these parameters that returns their values in order, and how many there are.

    The number is -1 unless a call can give each of them by position. Both strings are constants of the
    extension.
    """
    names = re.findall(r"(?:^|, )\**([A-Za-z_]\w*)", parameters)
    binder = eval(f"lambda {parameters}: ({''.join(each + ', ' for each in names)})", {})
    binder.__qualname__ = name
    return binder, -1 if "*" in parameters else len(names)
