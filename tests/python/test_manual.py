"""Whatever the README, CONTRIBUTING.md and docs/ link to or name exists."""

import functools
import re
from pathlib import Path

import pytest

import tenon

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = [
    "include",
    "src",
    "mpi",
    "cli",
    "python",
    "examples",
    "bench",
    "tests",
    "cmake",
    "scripts",
    "tools",
    "web",
]
# The operation that CONTRIBUTING.md adds as an example.
INVENTED = {"tn_cbrt"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@functools.cache
def words_in(*patterns):
    files = [file for pattern in patterns for file in ROOT.glob(pattern) if file.is_file()]
    files = [file for file in files if "__pycache__" not in file.parts and not file.samefile(__file__)]
    return {word for file in files for word in re.findall(r"\w+", file.read_text(errors="ignore"))}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def links(page):
    """The file and the anchor of each link within the project."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_path(span):
    folder, slash, _ = span.partition("/")
    is_test_name = "." not in span and not span.endswith("/") and (ROOT / "tests" / folder).is_dir()
    in_project = folder in [*FOLDERS, "docs", ".ci"]
    return slash and in_project and not is_test_name and re.fullmatch(r"[\w./*-]+", span)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_hold(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), file


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


@each_page
def test_c_names_are_in_the_headers(page):
    known = words_in("include/tenon/*.h", "mpi/include/tenon/*.h") | INVENTED
    # One that ends in an underscore is a prefix.
    assert set(re.findall(r"\b(?:tn|TN)_\w*[^\W_]\b", page.read_text())) - known == set()


@each_page
def test_python_names_are_in_the_package(page):
    for name in re.findall(r"(?<![\w/.-])tenon\.([\w.]*\w)", page.read_text()):
        if name not in ("h", "pc", "git", "a", "def", "dll", "exe", "lib"):  # files
            functools.reduce(getattr, name.split("."), tenon)


@each_page
def test_settings_and_options_are_in_the_source(page):
    known = words_in("CMake*", "Makefile", ".ci/*", *(f"{folder}/**/*" for folder in FOLDERS))
    known |= {word.removeprefix("tn_").removeprefix("sparse_") for word in known}
    named = re.findall(r"TENON_\w*[^\W_]\b", page.read_text())
    named += [match[1] for span in spans(page) if (match := re.fullmatch(r"([a-z]+_\w+)(\(.*\))?", span))]
    assert set(named) - known - {"sort_indices", "sum_duplicates"} == set()  # SciPy's


@each_page
def test_paths_exist(page):
    for span in spans(page):
        if match := re.fullmatch(r"<(tenon/\w+\.h)>", span):
            assert (ROOT / "include" / match[1]).exists() or (ROOT / "mpi/include" / match[1]).exists()
        elif is_path(span):
            assert any(ROOT.glob(span.rstrip("/"))), span


@each_page
def test_make_targets_exist(page):
    rules = re.findall(r"^([\w -]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(
        r"(?:`|^)(?:\w+=\S+ )*make ([a-z][\w-]*)(?=`|$|  | \w+=)", page.read_text(), re.MULTILINE
    )
    assert set(named) - set(" ".join(rules).split()) == set()
