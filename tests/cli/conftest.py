import pytest

from snn_fast.cli import main


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Writes a file if given its content, runs the command, and gives the code and both streams."""
    monkeypatch.chdir(tmp_path)

    def run(command, name, content=None, *options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        code = main([*command.split(), str(name), *options])
        return code, *capsys.readouterr()

    return run
