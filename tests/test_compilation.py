import ast
import subprocess
import sys
from pathlib import Path

import numba.core.caching

import shapemodel
from shapemodel.compilation import compile_function


def test_function_compiles_without_a_writable_cache_directory(monkeypatch):
    def raise_permission_error(_):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", raise_permission_error)

    @compile_function()
    def add_one(value):
        return value + 1

    assert add_one(1) == 2
    assert add_one.stats.cache_path is None


def test_cached_function_follows_a_change_in_an_imported_file(tmp_path):
    header = "from shapemodel.compilation import compile_function\n"
    caller = "from callee import get_value\n@compile_function()\ndef call(): return get_value()\nprint(call())"
    (tmp_path / "caller.py").write_text(header + caller)
    for value in (1, 22):
        (tmp_path / "callee.py").write_text(header + f"@compile_function()\ndef get_value(): return {value}")
        assert int(subprocess.check_output([sys.executable, tmp_path / "caller.py"])) == value


def test_only_compile_function_requests_a_cache():
    paths = [
        path.name
        for path in Path(shapemodel.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.keyword) and node.arg == "cache"
    ]
    assert paths == ["compilation.py"]
