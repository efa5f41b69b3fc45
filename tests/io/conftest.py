import json

import pytest


@pytest.fixture
def create_file(tmp_path):
    """Writes bytes, text or JSON to a named file in the temporary directory, and returns its path."""

    def create(name, content):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return create
