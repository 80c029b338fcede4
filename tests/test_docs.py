"""Blocks marked `sh`, `python` or `toml` are run. `console` and `py` blocks need the data or servers of a user."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ROOT

from standout.training.recipe import load_recipe

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(kinds):
    found = [
        (page, *block)
        for page in PAGES
        for block in re.findall(rf"```({kinds})\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    return [
        pytest.param(kind, code, id=f"{page.stem}-{kind}") for page, kind, code in found if "pip install" not in code
    ]


@pytest.mark.parametrize(("kind", "code"), blocks("sh|python"))
def test_an_example_runs(kind, code, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.*.*"))
    (tmp_path / "zoo").symlink_to(ROOT / "zoo")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("kind", "code"), blocks("toml"))
def test_a_recipe_loads(kind, code, tmp_path):
    (tmp_path / "recipe.toml").write_text(code)
    assert load_recipe(str(tmp_path / "recipe.toml")).phases


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
