"""Every call that a release allowed is still allowed, unless the changelog lists the break.

Run as a program, this records the names anew.
"""

import inspect
import subprocess
from inspect import Parameter, Signature
from pathlib import Path
from types import WrapperDescriptorType

import pytest

import tenon

ROOT = Path(__file__).parents[2]
RECORD = ROOT / "tests" / "compatibility" / "python.txt"
BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
NOT_MADE_BY_CALLING = (tenon.AxisError, tenon.DType, tenon.Tensor, tenon.sparse.SparseMatrix)
NOT_MADE_BY_CALLING += (tenon.sparse.SparseVector,)
# Python itself puts these on a class, and which of them depends on its version.
INCIDENTAL = {*vars(object), *vars(Exception), "__annotations__", "__module__", "__slots__", "__weakref__"}
INCIDENTAL |= {"__buffer__", "__release_buffer__", "__firstlineno__", "__static_attributes__", "__dict__"}
INCIDENTAL |= {"__del__", "__delitem__", "__slotnames__"}
INCIDENTAL -= {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}


def parameters(value):
    """As a `def` has them, without annotations; "" for what is not called by name."""
    if not callable(value) or isinstance(value, WrapperDescriptorType) or value in NOT_MADE_BY_CALLING:
        return ""
    found = inspect.signature(value).parameters.values()
    return str(Signature([each.replace(annotation=Parameter.empty) for each in found]))


def members(cls):
    """Its own, and those that it inherits from a private class."""
    private = (base for base in cls.__mro__[1:] if base.__module__.startswith("tenon._"))
    return {name for each in (cls, *private) for name in vars(each)}


def public_names():
    names = {}
    for module in tenon, tenon.fft, tenon.linalg, tenon.sparse:
        for name in dir(module):
            if name.startswith("_") and not name.startswith(("__array", "__version")):
                continue
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            names[path] = parameters(value)
            for member in members(value) if inspect.isclass(value) else ():
                if member not in INCIDENTAL and (member.endswith("__") or not member.startswith("_")):
                    names[f"{path}.{member}"] = parameters(getattr(value, member))
    return names


def recorded_names():
    lines = (line.partition("(") for line in RECORD.read_text().splitlines())
    return {name: bracket + rest for name, bracket, rest in lines}


def parsed(text):
    return list(inspect.signature(eval(f"lambda {text[1:-1]}: None")).parameters.values())


def takes_every_call(new_text, old_text):
    if not old_text or not new_text:
        return not old_text
    new, matched = parsed(new_text), []
    for place, old in enumerate(parsed(old_text)):
        if old.kind in BY_POSITION:
            found = [each for each in new[place : place + 1] if each.kind in BY_POSITION]
        elif old.kind == Parameter.KEYWORD_ONLY:
            found = [each for each in new if each.name == old.name]
        else:
            found = [each for each in new if each.kind == old.kind]
        if not found:
            return False
        (now,) = found
        by_name = old.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        if by_name and (now.name != old.name or now.kind == Parameter.POSITIONAL_ONLY):
            return False
        if old.default is not Parameter.empty and now.default != old.default:
            return False
        matched.append(now)
    return all(each in matched or each.default is not Parameter.empty for each in new)


def listed_breaks(folder):
    return subprocess.check_output([ROOT / "scripts" / "listed-breaks"], cwd=folder, text=True).splitlines()


def unlisted_breaks(recorded, now, listed):
    """A listed class that is gone takes its members with it."""
    gone = tuple(f"{name}." for name in listed if name not in now)
    return {
        name + old: now.get(name, "is gone")
        for name, old in recorded.items()
        if name not in listed and not name.startswith(gone)
        if name not in now or not takes_every_call(now[name], old)
    }


def test_every_recorded_name_takes_the_calls_that_it_took():
    assert not unlisted_breaks(recorded_names(), public_names(), listed_breaks(ROOT))


def test_a_listed_break_excuses_only_itself(tmp_path):
    (tmp_path / "CHANGELOG.md").write_text(
        "## Next\n### Breaks\n- `m.f`, `m.Gone` and\n  `m.Kept`: use `m.g`.\n"
        "### Fixes\n- `m.g`: better.\n## Last\n### Breaks\n- `m.g`: changed.\n"
    )
    recorded = {"m.f": "(x)", "m.g": "(x)", "m.Gone": "", "m.Gone.a": "", "m.Kept": "", "m.Kept.a": ""}
    now = {"m.f": "(y)", "m.g": "(y)", "m.Kept": ""}
    assert unlisted_breaks(recorded, now, listed_breaks(tmp_path)) == {"m.g(x)": "(y)", "m.Kept.a": "is gone"}


def test_no_name_is_public_by_accident():
    unrecorded = public_names().keys() - recorded_names().keys()
    assert not unrecorded, f"hide them, or promise them by running: python {__file__}"


@pytest.mark.parametrize(
    ("new", "allowed"),
    [
        ("(renamed, /, shape, *, axis=0)", True),
        ("(x, shape=(), axis=0, *, more=None)", True),
        ("(x, /, size, *, axis=0)", False),
        ("(x, shape, /, *, axis=0)", False),
        ("(x, /, *, shape, axis=0)", False),
        ("(x, /, more=0, shape=(), *, axis=0)", False),
        ("(x, /, shape)", False),
        ("(x, /, shape, *, axis)", False),
        ("(x, /, shape, *, axis=-1)", False),
        ("(x, /, shape, *, axis=0, more)", False),
        ("", False),
    ],
)
def test_growth_is_told_from_a_break(new, allowed):
    assert takes_every_call(new, "(x, /, shape, *, axis=0)") == allowed


if __name__ == "__main__":
    RECORD.write_text("".join(f"{name}{text}\n" for name, text in sorted(public_names().items())))
