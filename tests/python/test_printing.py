"""Printing under a host's locale, which is easiest to set up from here."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_a_decimal_comma_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"], check=True)
    code = """if True:
        import locale, tenon
        locale.setlocale(locale.LC_NUMERIC, "comma")
        print(locale.localeconv()["decimal_point"], tenon.asarray([1.5, 0.1]))
    """
    environment = os.environ | {"LOCPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b", [1.5, 0.1]\n"
