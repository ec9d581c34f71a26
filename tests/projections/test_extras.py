"""The receipts are as uv 0.14 writes them."""

import shlex
import sys

import pytest

from projections.extras import install_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX paths and quoting")


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('path = "/my files/m.whl"', ["mnemolog @ file:///my%20files/m.whl"]),
        ('directory = "/clone", extras = ["hnsw", "ray"]', ["mnemolog[hnsw,ray] @ file:///clone"]),
        ('editable = "/clone"', ["--editable", "mnemolog @ file:///clone"]),
        ('git = "file:///clone"', ["mnemolog @ git+file:///clone"]),
        (
            'git = "ssh://git@host/m?subdirectory=py&rev=fix%2Fone"',
            ["mnemolog @ git+ssh://git@host/m@fix/one#subdirectory=py"],
        ),
        ('url = "https://host/m.whl"', ["mnemolog @ https://host/m.whl"]),
        ('specifier = ">=0.1"', ["mnemolog>=0.1"]),
    ],
)
def test_a_uv_tool_is_installed_again_from_its_source(prefix, source, words):
    receipt = f'[tool]\nrequirements = [{{ name = "mnemolog", {source} }}]'
    (prefix / "uv-receipt.toml").write_text(receipt)
    assert shlex.split(install_command("ray")) == ["uv", "tool", "install", *words, "--with", "ray"]


def test_a_uv_tool_keeps_its_python_and_what_was_added_before(prefix):
    (prefix / "uv-receipt.toml").write_text("""
        [tool]
        requirements = [
            { name = "mnemolog" },
            { name = "pypdf", extras = ["crypto"] },
            { name = "six", marker = "os_name == 'posix'", specifier = ">=1" },
        ]
        python = "3.11"
    """)
    assert shlex.split(install_command("ray"))[3:] == [
        *("mnemolog", "--python", "3.11", "--with", "pypdf[crypto]"),
        *("--with", "six>=1 ; os_name == 'posix'", "--with", "ray"),
    ]


@pytest.mark.parametrize("receipt", ["[tool", "[tool]", "[tool]\nrequirements = []"])
def test_an_unreadable_receipt_still_gives_a_command(prefix, receipt):
    (prefix / "uv-receipt.toml").write_text(receipt)
    assert "pip install" in install_command("ray")


def test_pipx_injects(prefix):
    (prefix / "pipx_metadata.json").touch()
    assert install_command("ray") == f"pipx inject {prefix.name} ray"
